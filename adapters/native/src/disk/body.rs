//! A body that is too large for its record: a file of its bytes, with a checksum for each block.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use okwire::cache::{Blob, Chunks, Content, Spool};

use super::folder::{Folder, Name, Part};

pub(super) const BLOCK: u64 = 256 << 10;
/// A body up to this size is kept in its record, so that one read serves a hit.
const MAX_INLINE: usize = 32 << 10;

pub(super) struct BodyFile {
    pub(super) part: Part,
    pub(super) size: u64,
    pub(super) checksums: Arc<[u32]>,
}

pub(super) struct FileSpool {
    folder: Arc<Folder>,
    name: Name,
    file: Option<(Part, File)>,
    /// What has not been written: the start of a block.
    rest: Vec<u8>,
    size: u64,
    checksums: Vec<u32>,
}

/// Reads a range of a body, checking each block that it touches.
struct Blocks {
    file: File,
    size: u64,
    checksums: Arc<[u32]>,
    range: Range<u64>,
}

impl Blob for BodyFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn open(&self, range: Range<u64>) -> io::Result<Box<dyn Chunks>> {
        let (file, checksums) = (File::open(&self.part.path)?, self.checksums.clone());
        let mut blocks = Blocks { file, size: self.size, checksums, range: range.clone() };
        // Once the caller has the first block, damage in a later one could no longer be a miss.
        let mut buffer = Vec::new();
        for index in range.start / BLOCK + 1..range.end.div_ceil(BLOCK) {
            blocks.read(index, &mut buffer)?;
        }
        Ok(Box::new(blocks))
    }
}

impl Blocks {
    fn read(&mut self, index: u64, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.resize(BLOCK.min(self.size - index * BLOCK) as usize, 0);
        self.file.seek(SeekFrom::Start(index * BLOCK))?;
        self.file.read_exact(buffer)?;
        let is_sound = crc32fast::hash(buffer) == self.checksums[index as usize];
        is_sound.then_some(()).ok_or_else(damaged)
    }
}

impl Iterator for Blocks {
    type Item = io::Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        let Range { start, end } = self.range;
        let (index, mut block) = ((start < end).then_some(start / BLOCK)?, Vec::new());
        let offset = index * BLOCK;
        self.range.start = end.min(offset + BLOCK);
        let part = (start - offset) as usize..(self.range.start - offset) as usize;
        Some(self.read(index, &mut block).map(|()| Bytes::from(block).slice(part)))
    }
}

impl FileSpool {
    pub(super) fn new(folder: Arc<Folder>, name: Name) -> Self {
        Self { folder, name, file: None, rest: Vec::new(), size: 0, checksums: Vec::new() }
    }

    /// Writes this many bytes of the rest.
    fn write(&mut self, length: usize) -> io::Result<()> {
        let (_, file) = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(self.folder.create(self.name)?),
        };
        file.write_all(&self.rest[..length])?;
        self.checksums.extend(self.rest[..length].chunks(BLOCK as usize).map(crc32fast::hash));
        self.size += length as u64;
        self.rest.drain(..length);
        Ok(())
    }
}

impl Spool for FileSpool {
    fn append(&mut self, data: Vec<u8>) -> io::Result<()> {
        Spool::append(&mut self.rest, data)?;
        match self.rest.len() - self.rest.len() % BLOCK as usize {
            0 => Ok(()),
            whole_blocks => self.write(whole_blocks),
        }
    }

    fn finish(mut self: Box<Self>) -> io::Result<Content> {
        if self.file.is_none() && self.rest.len() <= MAX_INLINE {
            return Ok(Content::Bytes(self.rest.into()));
        }
        self.write(self.rest.len())?;
        let (part, _) = self.file.expect("it has just been written");
        Ok(Content::Blob(Arc::new(BodyFile {
            part,
            size: self.size,
            checksums: self.checksums.into(),
        })))
    }
}

pub(super) fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a file of the cache is damaged")
}
