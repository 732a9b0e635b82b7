//! Fits the weights by making the right files likely under a softmax over each query's candidates.

use shiftboss_index::{SIGNALS, Signals};

use crate::Case;

const STEPS: usize = 300;
const STEP_SIZE: f32 = 1.5;
const MOMENTUM: f32 = 0.9;
/// Pulls each weight toward its prior, against so few rows.
const SHRINKAGE: f32 = 0.001;
/// For signals that users rely on and the rows hardly show. Every other prior is 0.
const PRIORS: [(&str, f32); 5] =
    [("LookedUp", 3.0), ("PathMentioned", 2.0), ("ModuleMentioned", 1.0), ("DefinesMember", 1.0), ("ShortAsked", 4.0)];

pub fn score(signals: &Signals, weights: &[f32]) -> f32 {
    signals.0.iter().zip(weights).map(|(signal, weight)| signal * weight).sum()
}

pub fn weights(cases: &[&Case]) -> Vec<f32> {
    let (mut weights, mut velocity) = (vec![0.0; SIGNALS.len()], vec![0.0; SIGNALS.len()]);
    let priors = SIGNALS.map(|name| PRIORS.iter().find(|prior| prior.0 == name).map_or(0.0, |prior| prior.1));
    for _ in 0..STEPS {
        let mut slope: Vec<f32> =
            weights.iter().zip(priors).map(|(weight, prior)| SHRINKAGE * (prior - weight)).collect();
        for Case { candidates, .. } in cases {
            let right = candidates.iter().filter(|(_, right)| *right).count() as f32;
            let odds: Vec<f32> = candidates.iter().map(|(signals, _)| score(signals, &weights).exp()).collect();
            let total: f32 = odds.iter().sum();
            for ((signals, is_right), odds) in candidates.iter().zip(odds).filter(|_| right > 0.0) {
                let error = (f32::from(*is_right) / right - odds / total) / cases.len() as f32;
                slope.iter_mut().zip(signals.0).for_each(|(slope, signal)| *slope += error * signal);
            }
        }
        for ((weight, velocity), slope) in weights.iter_mut().zip(&mut velocity).zip(slope) {
            *velocity = MOMENTUM * *velocity + STEP_SIZE * slope;
            *weight += *velocity;
        }
    }
    weights
}
