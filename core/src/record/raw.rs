//! A record as bytes, for files, pipes and shared memory.

use super::Record;
use super::packing::{Cursor, MAX_BODY_SIZE};
use crate::{Error, ErrorKind};

/// Set in the first byte if a length follows it. Captures of version 1 have only the tag.
const HAS_LENGTH: u8 = 0x80;

/// A packed [`Record`], padded with zeros. Any bytes are a valid `RawRecord`, and the conversion to `Record` checks them.
///
/// The bytes are the same on every machine: a tag, the length of the fields, and the fields in little-endian order.
///
/// ```
/// use rocscope_core::record::{Dropped, RawRecord};
/// use rocscope_core::{Pid, Record, Timestamp};
///
/// let record = Record::from(Dropped { time: Timestamp(5), pid: Pid(7), count: 3 });
/// let raw = [RawRecord::from(record)];
/// let bytes: &[u8] = bytemuck::cast_slice(&raw);
///
/// let received: &[RawRecord] = bytemuck::cast_slice(bytes);
/// assert_eq!(Record::try_from(received[0]), Ok(record));
/// assert!(Record::try_from(RawRecord([0; RawRecord::SIZE])).is_err());
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct RawRecord(pub [u8; RawRecord::SIZE]);

/// Counts of the data from a later release that [`RawRecord::unpack_counting`] has skipped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Records that have an unknown tag, or an unknown value in a closed enum.
    pub record_count: u64,
    /// Records that were unpacked without their unknown trailing fields.
    pub truncated_count: u64,
}

impl RawRecord {
    /// The size in bytes. A page fault uses 36 of them, and a migration about 56.
    pub const SIZE: usize = 2 + MAX_BODY_SIZE;

    /// Writes `record` at the front of `bytes` and returns its length. The remaining bytes are unchanged.
    #[inline]
    pub fn pack(record: &Record, bytes: &mut [u8; Self::SIZE]) -> usize {
        let [tag, length, body @ ..] = bytes;
        let mut cursor = Cursor { bytes: body, offset: 0 };
        *tag = HAS_LENGTH | record.pack_body(&mut cursor);
        *length = cursor.offset as u8;
        2 + cursor.offset
    }

    /// Removes one packed record from the front of `bytes`. Fields that it lacks get their defaults.
    ///
    /// Returns `None`, with `bytes` unchanged, if they do not begin with a complete record that this release knows.
    #[inline]
    pub fn unpack(bytes: &mut &[u8]) -> Option<Record> {
        let mut remainder = *bytes;
        let record = Self::unpack_counting(&mut remainder, &mut Skipped::default())?;
        *bytes = remainder;
        Some(record)
    }

    /// Like [`unpack`](Self::unpack), but an unknown record is removed from `bytes` too, and is counted in `skipped`.
    #[inline(always)]
    pub fn unpack_counting(bytes: &mut &[u8], skipped: &mut Skipped) -> Option<Record> {
        // With a body of constant size, the fields need no bounds checks.
        if let Some([tag, length, body @ ..]) = bytes.first_chunk::<{ Self::SIZE }>() {
            let mut remainder = &body[..];
            if let Some(record) = Record::unpack_body(tag ^ HAS_LENGTH, &mut remainder)
                && MAX_BODY_SIZE - remainder.len() == usize::from(*length)
            {
                *bytes = &bytes[Self::SIZE - remainder.len()..];
                return Some(record);
            }
        }
        unpack_any_version(bytes, skipped)
    }
}

/// Handles records of earlier and later releases, and the last records in `bytes`.
#[inline(never)]
fn unpack_any_version(bytes: &mut &[u8], skipped: &mut Skipped) -> Option<Record> {
    let (&tag, mut remainder) = bytes.split_first()?;
    if tag & HAS_LENGTH == 0 {
        let record = unpack_body_outlined(tag, &mut remainder)?;
        *bytes = remainder;
        return Some(record);
    }
    let length = usize::from(*remainder.split_off_first()?);
    let body = remainder.split_off(..length.min(MAX_BODY_SIZE))?;
    *bytes = remainder.get(length - body.len()..)?;

    let mut padded_body = [0; MAX_BODY_SIZE];
    padded_body[..body.len()].copy_from_slice(body);
    let mut padding = &padded_body[..];
    let record = unpack_body_outlined(tag ^ HAS_LENGTH, &mut padding);
    if record.is_none() {
        skipped.record_count += 1;
    } else if length > MAX_BODY_SIZE - padding.len() {
        skipped.truncated_count += 1;
    }
    record
}

/// The one copy of `Record::unpack_body` for the slow paths.
#[inline(never)]
fn unpack_body_outlined(tag: u8, bytes: &mut &[u8]) -> Option<Record> {
    Record::unpack_body(tag, bytes)
}

impl From<Record> for RawRecord {
    fn from(record: Record) -> Self {
        let mut bytes = [0; Self::SIZE];
        Self::pack(&record, &mut bytes);
        Self(bytes)
    }
}

impl TryFrom<RawRecord> for Record {
    type Error = Error;

    fn try_from(raw: RawRecord) -> Result<Self, Error> {
        let mut padding = &raw.0[..];
        match RawRecord::unpack(&mut padding) {
            Some(record) if padding.iter().all(|&byte| byte == 0) => Ok(record),
            _ => Err(Error::new(ErrorKind::InvalidArgument, "`raw` is not a known record followed by zeros")),
        }
    }
}
