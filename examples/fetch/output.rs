//! Where a response goes.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use okwire::Response;
use tempfile::SpooledTempFile;

pub enum Output<'a> {
    Stdout,
    File(&'a Path),
    /// For standard output, once the earlier calls are done with it. Large bodies wait on disk.
    Held(SpooledTempFile),
}

impl Output<'_> {
    pub fn held() -> Self {
        Self::Held(SpooledTempFile::new(1 << 20))
    }

    /// Writes the body as it arrives. A file is not touched until there is a response to put in it.
    pub async fn write(&mut self, response: &mut Response, with_head: bool) -> Result<()> {
        let (mut writer, name): (Box<dyn Write>, _) = match self {
            Self::Stdout => (Box::new(io::stdout()), "standard output".into()),
            Self::File(path) => {
                let name = path.display().to_string();
                (
                    Box::new(File::create(path).with_context(|| format!("cannot create {name}"))?),
                    name,
                )
            }
            Self::Held(file) => (Box::new(file), "a temporary file".into()),
        };
        let mut write = |bytes: &[u8]| {
            let written = writer.write_all(bytes).and_then(|()| writer.flush());
            written.with_context(|| format!("cannot write to {name}"))
        };
        if with_head {
            write(&head(response))?;
        }
        while let Some(chunk) = response.chunk().await? {
            write(&chunk)?;
        }
        Ok(())
    }

    /// Lets out what was held.
    pub fn release(self) -> io::Result<()> {
        if let Self::Held(mut file) = self {
            file.rewind()?;
            io::copy(&mut file, &mut io::stdout())?;
        }
        io::stdout().flush()
    }
}

fn head(response: &Response) -> Vec<u8> {
    let status = response.status();
    let reason = status.canonical_reason().unwrap_or("");
    let mut head =
        format!("{:?} {} {reason}\r\n", response.version(), status.as_str()).into_bytes();
    for (name, value) in response.headers() {
        head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    head
}
