//! The arithmetic of a transformer, on row-major matrices.

const LANES: usize = 16;

/// Defines a function that is also compiled for AVX2, and runs that version where the processor has it.
macro_rules! vectorised {
    ($(#[$doc:meta])* pub fn $name:ident($($argument:ident: $type:ty),*) $body:block) => {
        $(#[$doc])*
        pub fn $name($($argument: $type),*) {
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                #[target_feature(enable = "avx2")]
                fn wide($($argument: $type),*) $body
                // SAFETY: the processor has just been found to have AVX2.
                return unsafe { wide($($argument),*) };
            }
            $body
        }
    };
}

/// A view of `values`, in which a step to the next row or column skips the given number of them.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    row_step: usize,
    column_step: usize,
}

impl<'a> Matrix<'a> {
    pub fn new(values: &'a [f32], rows: usize, columns: usize, row_step: usize) -> Self {
        assert_fits(values, rows, columns, row_step);
        Self { values, rows, columns, row_step, column_step: 1 }
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, row_step: self.column_step, column_step: self.row_step, ..self }
    }
}

fn assert_fits(values: &[f32], rows: usize, columns: usize, row_step: usize) {
    assert!(rows > 0 && columns <= row_step);
    assert!((rows - 1).saturating_mul(row_step).saturating_add(columns) <= values.len());
}

/// `out = left × right + keep × out`, where the rows of `out` start `out_step` apart.
pub fn multiply(left: Matrix, right: Matrix, keep: f32, out: &mut [f32], out_step: usize) {
    assert_eq!(left.columns, right.rows);
    assert_fits(out, left.rows, right.columns, out_step);
    // SAFETY: `assert_fits` has shown that all three matrices lie within their slices and that the rows of `out` do not
    // overlap, and `out` is borrowed exclusively.
    unsafe {
        matrixmultiply::sgemm(
            left.rows,
            left.columns,
            right.columns,
            1.0,
            left.values.as_ptr(),
            left.row_step as isize,
            left.column_step as isize,
            right.values.as_ptr(),
            right.row_step as isize,
            right.column_step as isize,
            keep,
            out.as_mut_ptr(),
            out_step as isize,
            1,
        );
    }
}

#[inline(always)]
pub fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

vectorised! {
    pub fn layer_norm(rows: &mut [f32], weight: &[f32], bias: &[f32], epsilon: f32) {
        let width = weight.len() as f32;
        for row in rows.chunks_exact_mut(weight.len()) {
            let mean = sum(row, |value| value) / width;
            let variance = sum(row, |value| (value - mean) * (value - mean)) / width;
            let scale = (variance + epsilon).sqrt().recip();
            for ((value, weight), bias) in row.iter_mut().zip(weight).zip(bias) {
                *value = (*value - mean) * scale * weight + bias;
            }
        }
    }
}

vectorised! {
    /// The softmax of each row times `scale`.
    pub fn softmax(rows: &mut [f32], width: usize, scale: f32) {
        for row in rows.chunks_exact_mut(width) {
            let largest = row.iter().copied().fold(f32::MIN, f32::max);
            for value in row.iter_mut() {
                *value = exp_of_negative((*value - largest) * scale);
            }
            let share = sum(row, |value| value).recip();
            for value in row {
                *value *= share;
            }
        }
    }
}

vectorised! {
    /// The exact form, by Abramowitz and Stegun's formula 7.1.26 for the error function.
    pub fn gelu(values: &mut [f32]) {
        for value in values {
            let size = value.abs();
            let t = 1.0 / (1.0 + 0.327_591_1 * std::f32::consts::FRAC_1_SQRT_2 * size);
            let series = t * (0.254_829_6 + t * (-0.284_496_74 + t * (1.421_413_7 + t * (-1.453_152 + t * 1.061_405_4))));
            *value = 0.5 * (*value + size - size * series * exp_of_negative(-0.5 * size * size));
        }
    }
}

/// Adds in lanes, since the compiler may not reorder a plain sum to vectorise it.
#[inline(always)]
fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for chunk in chunks {
        for (lane, &value) in lanes.iter_mut().zip(chunk) {
            *lane += term(value);
        }
    }
    lanes.iter().sum::<f32>() + rest.iter().map(|&value| term(value)).sum::<f32>()
}

/// e^x for x ≤ 0, as 2^n · e^r. Unlike `f32::exp` it vectorises. It stops at e^-50, far from the slow subnormals.
#[inline(always)]
fn exp_of_negative(x: f32) -> f32 {
    // Adding 1.5 · 2^23 rounds to a whole number, and leaves that number in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = if x < -50.0 { -50.0 } else { x };
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let r = x - (rounded - ROUNDER) * std::f32::consts::LN_2;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0)))));
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_exponential_is_close() {
        for x in (0..5000).map(|step| step as f32 / -100.0) {
            assert!((exp_of_negative(x) / x.exp() - 1.0).abs() < 1e-5, "{x}");
        }
    }

    #[test]
    fn gelu_has_its_known_values() {
        let mut values = [-30.0, -1.0, 0.0, 1.0, 2.0, 30.0];
        gelu(&mut values);
        for (value, known) in values.into_iter().zip([0.0, -0.158_655, 0.0, 0.841_345, 1.954_5, 30.0]) {
            assert!((value - known).abs() < 1e-5, "{value} is not {known}");
        }
    }
}
