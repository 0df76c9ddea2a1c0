//! Multipart bodies. Their parts are opened one at a time, as the connection takes them.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use okwire_core::message::{self, End, MultipartLayout};

use super::Body;
use super::feed::Feed;
use crate::driver::{Hub, Mode};
use crate::request::add_header;
use crate::{RequestBody, RequestBuilder, Result};

/// A form with files, or any other multipart body. The first mistake is kept, and reported when the
/// request is sent.
///
/// It has a `Content-Length` if every part's length is known, and can be sent again on a retry or a
/// redirect if every part can.
///
/// ```no_run
/// # async fn run(client: okwire::Client) -> okwire::Result<()> {
/// let form = okwire::Multipart::new().text("title", "Summit").file("photo", "summit.jpg");
/// client.post("https://example.com/photos").multipart(form).send().await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Multipart {
    media_type: String,
    parts: Vec<Part>,
}

/// One part of a [`Multipart`].
#[derive(Clone)]
#[must_use]
pub struct Part {
    contents: Result<RequestBody>,
    headers: HeaderMap,
    /// Of the field that it is.
    name: Option<String>,
    file_name: Option<String>,
}

impl<M: Mode> RequestBuilder<M> {
    /// Sets the body and its `Content-Type`. A multipart type of your own is given the boundary.
    pub fn multipart(self, Multipart { media_type, parts }: Multipart) -> Self {
        let mut boundary = None;
        let mut builder = self.change(|request| {
            let layout = MultipartLayout::new(crate::entropy::draw()?);
            boundary = Some(layout.boundary().to_owned());
            request.set_body(assemble(layout, parts)?);
            if MultipartLayout::is_declared_in(request.headers()) {
                return Ok(());
            }
            add_header(request.headers_mut(), CONTENT_TYPE, media_type)
        });
        builder.boundary = boundary;
        builder
    }
}

impl Multipart {
    /// An empty `multipart/form-data`.
    pub fn new() -> Self {
        Self::with_type("multipart/form-data")
    }

    /// An empty body of another type, such as `multipart/mixed`.
    pub fn with_type(media_type: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), parts: Vec::new() }
    }

    /// Adds a text field.
    pub fn text(self, name: impl AsRef<str>, value: impl Into<String>) -> Self {
        self.part(name, Part::new(value.into()))
    }

    /// Adds a file: see [`Part::file`].
    #[cfg(not(target_family = "wasm"))]
    pub fn file(self, name: impl AsRef<str>, path: impl AsRef<std::path::Path>) -> Self {
        self.part(name, Part::file(path))
    }

    /// Adds a field of any kind.
    pub fn part(self, name: impl AsRef<str>, part: Part) -> Self {
        self.unnamed_part(Part { name: Some(name.as_ref().into()), ..part })
    }

    /// Adds a part with no `Content-Disposition` but its own, for bodies that are not forms.
    pub fn unnamed_part(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }
}

fn assemble(mut layout: MultipartLayout, parts: Vec<Part>) -> Result<RequestBody> {
    for Part { contents, headers, name, file_name } in parts {
        layout.push(name.as_deref(), file_name.as_deref(), headers, contents?);
    }
    let pieces: Arc<[RequestBody]> = layout.finish().into();
    if let [whole] = &*pieces {
        return Ok(whole.clone());
    }
    let length = pieces.iter().try_fold(0u64, |sum, piece| sum.checked_add(piece.length()?));
    let mut body = Body::derived(pieces.iter().all(RequestBody::is_replayable), move || {
        Body::from_feed(Sequence { pieces: pieces.clone(), index: 0, open: None })
    });
    body.length = length;
    Ok(body.into())
}

impl Part {
    /// A part of bytes, a string or a [`Body`].
    pub fn new(contents: impl Into<RequestBody>) -> Self {
        Self {
            contents: Ok(contents.into()),
            headers: HeaderMap::new(),
            name: None,
            file_name: None,
        }
    }

    /// A file, under its own name and with the type that its extension suggests. It is read as
    /// [`Body::file`] is.
    #[cfg(not(target_family = "wasm"))]
    pub fn file(path: impl AsRef<std::path::Path>) -> Self {
        let path = path.as_ref();
        let media_type = mime_guess::from_path(path).first_raw().map(HeaderValue::from_static);
        Self {
            contents: Body::file(path).map(Into::into),
            headers: media_type.map(|value| (CONTENT_TYPE, value)).into_iter().collect(),
            name: None,
            file_name: path.file_name().map(|name| name.to_string_lossy().into()),
        }
    }

    /// Sets the file name, which makes servers take it for a file.
    pub fn file_name(self, name: impl Into<String>) -> Self {
        Self { file_name: Some(name.into()), ..self }
    }

    /// Sets its `Content-Type`.
    pub fn content_type(self, media_type: impl TryInto<HeaderValue>) -> Self {
        self.header(CONTENT_TYPE, media_type)
    }

    /// Adds a header.
    pub fn header(
        mut self,
        name: impl TryInto<HeaderName>,
        value: impl TryInto<HeaderValue>,
    ) -> Self {
        let added = add_header(&mut self.headers, name, value);
        self.contents = self.contents.and_then(|contents| added.map(|()| contents));
        self
    }
}

struct Sequence {
    pieces: Arc<[RequestBody]>,
    index: usize,
    open: Option<Box<Body>>,
}

impl Feed for Sequence {
    fn poll_part(
        &mut self,
        cx: &mut Context<'_>,
        hub: Option<&Arc<Hub>>,
    ) -> Poll<Result<message::Part>> {
        while let Some(piece) = self.pieces.get(self.index) {
            let body = self.open.get_or_insert_with(|| Box::new(Body::reopen(piece)));
            if let message::Part::Data(data) = ready!(Feed::poll_part(&mut **body, cx, hub))? {
                return Poll::Ready(Ok(message::Part::Data(data)));
            }
            (self.index, self.open) = (self.index + 1, None);
        }
        Poll::Ready(Ok(message::Part::End(End::default())))
    }
}

impl Default for Multipart {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Multipart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Multipart").field("parts", &self.parts).finish_non_exhaustive()
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Part").field("file_name", &self.file_name).finish_non_exhaustive()
    }
}
