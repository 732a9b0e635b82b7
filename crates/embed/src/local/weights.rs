//! Tensors read in place from a memory-mapped safetensors file.

use std::collections::HashMap;
use std::fs::File;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;
use serde::Deserialize;
use serde_json::Value;

use super::{WEIGHTS, damaged, unreadable, unsupported};

pub struct Weights {
    file: Arc<Mmap>,
    data_start: usize,
    entries: HashMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (usize, usize),
}

pub enum Tensor {
    Mapped(Arc<Mmap>, Range<usize>),
    Converted(Vec<f32>),
}

impl Deref for Tensor {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match self {
            // SAFETY: every bit pattern is an `f32`.
            Self::Mapped(file, range) => unsafe { file[range.clone()].align_to().1 },
            Self::Converted(values) => values,
        }
    }
}

impl Weights {
    pub fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the file must not change while mapped. Downloads, ours and Hugging Face's, only ever rename a
        // finished file into place.
        let file = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        let file = file.map_err(|error| unreadable(WEIGHTS, &error))?;
        let (header, data) = file
            .split_first_chunk()
            .and_then(|(length, rest)| rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?))
            .ok_or_else(|| damaged(WEIGHTS, "it is not a safetensors file"))?;
        let header: HashMap<String, Value> = serde_json::from_slice(header).map_err(|error| damaged(WEIGHTS, error))?;
        let mut entries = HashMap::new();
        for (name, entry) in header.into_iter().filter(|(name, _)| name != "__metadata__") {
            let entry: Entry = serde_json::from_value(entry).map_err(|error| damaged(WEIGHTS, error))?;
            if data.get(entry.data_offsets.0..entry.data_offsets.1).is_none() {
                return Err(damaged(WEIGHTS, "it is cut short"));
            }
            // Checkpoints saved with a task's head, or by early versions of the trainer, use other names.
            let name = name.trim_start_matches("bert.").replace(".gamma", ".weight").replace(".beta", ".bias");
            entries.insert(name, entry);
        }
        Ok(Self { data_start: file.len() - data.len(), file: Arc::new(file), entries })
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Tensor, String> {
        let entry = self.entries.get(name).ok_or_else(|| damaged(WEIGHTS, format_args!("it has no {name}")))?;
        let range = self.data_start + entry.data_offsets.0..self.data_start + entry.data_offsets.1;
        let bytes = &self.file[range.clone()];
        let halves = || bytes.as_chunks().0.iter().map(|&half| u16::from_le_bytes(half));
        let tensor = match entry.dtype.as_str() {
            "F32" if cfg!(target_endian = "little") && bytes.as_ptr().cast::<f32>().is_aligned() => {
                Tensor::Mapped(Arc::clone(&self.file), range)
            }
            "F32" => Tensor::Converted(bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect()),
            "F16" => Tensor::Converted(halves().map(from_half).collect()),
            "BF16" => Tensor::Converted(halves().map(|half| f32::from_bits(u32::from(half) << 16)).collect()),
            other => return Err(unsupported(format_args!("the number format {other}"))),
        };
        let size = shape.iter().try_fold(1usize, |size, &side| size.checked_mul(side));
        if entry.shape != shape || size != Some(tensor.len()) {
            return Err(damaged(WEIGHTS, format_args!("{name} does not have the shape {shape:?}")));
        }
        Ok(tensor)
    }
}

fn from_half(half: u16) -> f32 {
    const EXPONENT: u16 = 0x7c00;
    // 2^112, the gap between the two formats' exponent biases. Multiplying by it also gets subnormals right.
    const REBIAS: f32 = f32::from_bits((127 + 112) << 23);
    let shifted = f32::from_bits(u32::from(half & 0x8000) << 16 | u32::from(half & 0x7fff) << 13);
    if half & EXPONENT == EXPONENT { f32::NAN } else { shifted * REBIAS }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_floats_widen_exactly() {
        assert_eq!([0, 0x3c00, 0xc100, 0x7bff, 1].map(from_half), [0.0, 1.0, -2.5, 65504.0, 1.0 / 16_777_216.0]);
    }
}
