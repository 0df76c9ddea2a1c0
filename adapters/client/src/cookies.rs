//! The built-in cookie jar, with the clock and the files that the core's has to do without.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fmt, fs};

use okwire_core::cookies::Jar;
pub use okwire_core::cookies::{Cookie, CookieStore};

use crate::driver::Mode;
use crate::files::replace;
use crate::{Builder, Error, ErrorKind, Result, Url};

/// Cookies in memory, which can be loaded and saved in curl's format. Clones share them.
///
/// ```no_run
/// # async fn run(builder: okwire::Builder) -> okwire::Result<()> {
/// let jar = okwire::CookieJar::new();
/// jar.load("cookies.txt")?;
/// let client = builder.cookies(jar.clone()).build()?;
/// client.get("https://example.com/").send().await?;
/// jar.save("cookies.txt")?;
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
pub struct CookieJar(Arc<Jar>);

impl<M: Mode> Builder<M> {
    /// Sends and keeps cookies, in a [`CookieJar`] or a store of your own.
    pub fn cookies(self, store: impl CookieStore) -> Self {
        self.set(|settings| settings.cookies = Some(Arc::new(store)))
    }
}

impl CookieJar {
    /// An empty jar.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a cookie as if `url` had sent this `Set-Cookie` value.
    pub fn add(&self, url: impl AsRef<str>, set_cookie: impl AsRef<[u8]>) -> Result<()> {
        let refused =
            |why| Error::new(ErrorKind::InvalidSetting, format!("the cookie is refused: {why}"));
        let url = Url::parse(url.as_ref())?;
        if url.is_path() {
            return Err(refused("its URL has no host"));
        }
        let cookie = Cookie::parse(set_cookie.as_ref(), &url, now()).map_err(refused)?;
        self.0.store(cookie, &url, now());
        Ok(())
    }

    /// Every cookie that has not expired.
    pub fn cookies(&self) -> Vec<Cookie> {
        self.0.cookies(now())
    }

    /// Removes the cookies that `keep` does not want.
    pub fn retain(&self, mut keep: impl FnMut(&Cookie) -> bool) {
        let unwanted: Vec<_> = self.cookies().into_iter().filter(|cookie| !keep(cookie)).collect();
        self.0.remove(&unwanted);
    }

    /// Adds the cookies of a text in curl's format: all of them, or none if a line is faulty.
    pub fn import(&self, text: impl AsRef<[u8]>) -> Result<()> {
        self.0.import(text.as_ref(), now())
    }

    /// The cookies in curl's format, session cookies included.
    pub fn export(&self) -> Vec<u8> {
        self.0.export(now())
    }

    /// [Imports](Self::import) a file, and says whether there was one. This blocks.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<bool> {
        let path = path.as_ref();
        let failed =
            |kind| Error::new(kind, format!("cannot load cookies from {}", path.display()));
        match fs::read(path) {
            Ok(text) => match self.import(text) {
                Ok(()) => Ok(true),
                Err(error) => Err(failed(error.kind()).caused_by(error)),
            },
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(failed(ErrorKind::File).caused_by(error)),
        }
    }

    /// Replaces a file, all at once, with one that only its owner can read. This blocks.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        replace(path, &self.export()).map_err(|error| {
            Error::new(ErrorKind::File, format!("cannot save cookies to {}", path.display()))
                .caused_by(error)
        })
    }
}

impl CookieStore for CookieJar {
    fn cookies_for(&self, url: &Url, now: Duration) -> Vec<Cookie> {
        self.0.cookies_for(url, now)
    }

    fn store(&self, cookie: Cookie, url: &Url, now: Duration) {
        self.0.store(cookie, url, now);
    }
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl fmt::Debug for CookieJar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.cookies()).finish()
    }
}
