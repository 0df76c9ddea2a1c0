//! A key's file: the key, the head of each variant, and each body or the way to it.

use std::any::Any;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use okwire::cache::fields::{put_field, take_field};
use okwire::cache::{Content, Entry, Head};

use super::body::{BLOCK, BodyFile, damaged};
use super::folder::{Folder, Name};

/// The last byte is the format's version.
const MAGIC: &[u8] = b"okwire\0\x01";
/// More than the largest heads and inline bodies of all the variants of a key.
const MAX_LENGTH: u64 = 64 << 20;
const INLINE: u8 = 0;
const IN_FILE: u8 = 1;

pub(super) struct Record {
    pub(super) key: String,
    pub(super) entries: Vec<Entry>,
}

impl Record {
    /// `None` if there is no such file, and [`ErrorKind::InvalidData`] if it is damaged.
    pub(super) fn read(folder: &Folder, name: Name) -> io::Result<Option<(Self, File)>> {
        let mut file = match File::open(folder.record_path(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let length = Some(file.metadata()?.len()).filter(|&length| length <= MAX_LENGTH);
        let mut encoded = vec![0; length.ok_or_else(damaged)? as usize];
        file.read_exact(&mut encoded)?;
        Ok(Some((Self::decode(encoded.into(), folder, name).ok_or_else(damaged)?, file)))
    }

    pub(super) fn encode(&self) -> io::Result<Vec<u8>> {
        let mut out = MAGIC.to_vec();
        put_field(&mut out, self.key.as_bytes());
        for Entry { head, body } in &self.entries {
            put_field(&mut out, head.as_bytes());
            if let Content::Bytes(bytes) = body {
                out.put_u8(INLINE);
                put_field(&mut out, bytes);
            } else {
                let body =
                    in_file(body).ok_or_else(|| io::Error::other("it is another store's"))?;
                out.put_u8(IN_FILE);
                out.put_u64_le(body.part.id);
                out.put_u64_le(body.size);
                body.checksums.iter().for_each(|&checksum| out.put_u32_le(checksum));
            }
        }
        out.put_u32_le(crc32fast::hash(&out));
        Ok(out)
    }

    fn decode(mut input: Bytes, folder: &Folder, name: Name) -> Option<Self> {
        let checksum = input.split_off(input.len().checked_sub(4)?).get_u32_le();
        if checksum != crc32fast::hash(&input) || !input.starts_with(MAGIC) {
            return None;
        }
        input.advance(MAGIC.len());
        let (key, mut entries) =
            (str::from_utf8(&take_field(&mut input)?).ok()?.into(), Vec::new());
        while !input.is_empty() {
            let head = Arc::new(Head::from_bytes(take_field(&mut input)?)?);
            let body = match input.try_get_u8().ok()? {
                INLINE => Content::Bytes(take_field(&mut input)?),
                IN_FILE => {
                    let part = folder.part(name, input.try_get_u64_le().ok()?);
                    let size = input.try_get_u64_le().ok()?;
                    let checksums = (0..size.div_ceil(BLOCK)).map(|_| input.try_get_u32_le().ok());
                    let checksums = checksums.collect::<Option<_>>()?;
                    Content::Blob(Arc::new(BodyFile { part, size, checksums }))
                }
                _ => return None,
            };
            entries.push(Entry { head, body });
        }
        Some(Self { key, entries })
    }

    pub(super) fn bodies(&self) -> impl Iterator<Item = &BodyFile> {
        self.entries.iter().filter_map(|entry| in_file(&entry.body))
    }

    pub(super) fn has_body(&self, id: u64) -> bool {
        self.bodies().any(|body| body.part.id == id)
    }
}

/// Deletes a key's record and then its bodies, so that a crash between the two leaves only litter.
pub(super) fn remove(folder: &Folder, name: Name) -> io::Result<()> {
    let record = Record::read(folder, name);
    match fs::remove_file(folder.record_path(name)) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    if let Ok(Some((record, _))) = record {
        record.bodies().for_each(|body| body.part.delete());
    }
    Ok(())
}

fn in_file(body: &Content) -> Option<&BodyFile> {
    let Content::Blob(blob) = body else { return None };
    (&**blob as &dyn Any).downcast_ref()
}
