//! What is published about a model: its price and its window.
//!
//! Decoding the price table takes longer than all the rest of a run's start, and nearly doubles its memory. So what it
//! says of a model is kept for a day in a small file.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use genai_prices::{PriceRequest, UsageKey};
use serde::{Deserialize, Serialize};
use shiftboss_config::{Price, Provider};
use shiftboss_core::{Dirs, Usage};

const USUAL_WINDOW: usize = 128_000;
/// Some models take a million tokens, but every request pays for all that it carries, and at a higher rate above this.
const LARGEST_WINDOW_UNASKED: u64 = 200_000;
const HOUR: Duration = Duration::from_secs(3600);
const HOURS_KEPT: u32 = 24;

/// For one provider and the model that it was asked for.
pub struct Prices {
    given: Option<Price>,
    model: Option<String>,
    file: PathBuf,
    listing: OnceLock<Listing>,
}

#[derive(Serialize, Deserialize)]
struct Listing {
    until: SystemTime,
    window: Option<u64>,
    /// Only if it is the same at every hour, and for every request of a usual size. All zeros for an unknown model.
    price: Option<Price>,
}

impl Prices {
    /// Also returns how many tokens to use. That waits for nothing, so a model's very first run gets the usual window.
    pub fn open(dirs: &Dirs, provider: &Provider, model: Option<String>) -> (Arc<Self>, usize) {
        let file = dirs.cache.join("prices").join(Dirs::key_for(model.as_deref().unwrap_or_default().as_ref()));
        let stored: Option<Listing> = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let published = stored
            .as_ref()
            .and_then(|listing| listing.window)
            .map(|window| window.min(LARGEST_WINDOW_UNASKED) as usize);
        let listing =
            stored.filter(|listing| listing.until > SystemTime::now()).map_or_else(OnceLock::new, OnceLock::from);
        let prices = Arc::new(Self { given: provider.price, model, file, listing });
        let early = prices.clone();
        tokio::task::spawn_blocking(move || _ = early.listing());
        (prices, provider.context_window.map(|window| window.get() as usize).or(published).unwrap_or(USUAL_WINDOW))
    }

    /// At the price that the user gave.
    pub fn given(&self, usage: Usage) -> Option<f64> {
        at(self.given?, usage)
    }

    /// `None` for a model that the table does not know, or a server that reports no tokens.
    pub fn listed(&self, model: &str, usage: Usage) -> Option<f64> {
        let is_usual = self.model.as_deref() == Some(model) && usage.input_tokens <= LARGEST_WINDOW_UNASKED;
        match self.listing().filter(|_| is_usual).and_then(|listing| listing.price) {
            Some(price) => at(price, usage),
            None => in_table(model, usage, SystemTime::now()),
        }
    }

    fn listing(&self) -> Option<&Listing> {
        let model = self.model.as_ref()?;
        Some(self.listing.get_or_init(|| {
            let listing = Listing::of(model);
            // Without the file, the next run only takes longer.
            let _ = Dirs::create_private(self.file.parent().unwrap_or(&self.file))
                .and_then(|()| std::fs::write(&self.file, serde_json::to_vec(&listing)?));
            listing
        }))
    }
}

impl Listing {
    fn of(model: &str) -> Self {
        let now = SystemTime::now();
        let usage = |[fresh, output_tokens, cache_read_tokens, cache_write_tokens]: [u64; 4]| Usage {
            input_tokens: fresh + cache_read_tokens + cache_write_tokens,
            output_tokens,
            cache_read_tokens,
            cache_write_tokens,
            requests: 1,
        };
        let rate = |kind| {
            in_table(model, usage(std::array::from_fn(|place| u64::from(place == kind) * 1000)), now)
                .unwrap_or_default()
                * 1000.0
        };
        let price = Price { input: rate(0), output: rate(1), cache_read: rate(2), cache_write: rate(3) };
        let large = usage([LARGEST_WINDOW_UNASKED - 3000, 4000, 2000, 1000]);
        let holds = |hour| {
            (in_table(model, large, now + HOUR * hour).unwrap_or_default() - at(price, large).unwrap_or_default()).abs()
                < 1e-9
        };
        Self {
            until: now + HOUR * HOURS_KEPT,
            window: published_window(model),
            price: (0..=HOURS_KEPT).all(holds).then_some(price),
        }
    }
}

fn in_table(model: &str, usage: Usage, time: SystemTime) -> Option<f64> {
    let tokens = [
        (UsageKey::INPUT_TOKENS, usage.input_tokens),
        (UsageKey::OUTPUT_TOKENS, usage.output_tokens),
        (UsageKey::CACHE_READ_TOKENS, usage.cache_read_tokens),
        (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write_tokens),
    ];
    let tokens = genai_prices::Usage::from(tokens.map(|(key, count)| (key, count as f64)));
    let price = genai_prices::calculate(&PriceRequest::new(model, &tokens).with_timestamp(time)).ok()?;
    Some(price.total_price).filter(|total| *total > 0.0)
}

fn at(price: Price, usage: Usage) -> Option<f64> {
    let fresh = usage.input_tokens.saturating_sub(usage.cache_read_tokens).saturating_sub(usage.cache_write_tokens);
    let parts = [
        (fresh, price.input),
        (usage.output_tokens, price.output),
        (usage.cache_read_tokens, price.cache_read),
        (usage.cache_write_tokens, price.cache_write),
    ];
    Some(parts.iter().map(|(tokens, rate)| *tokens as f64 * rate / 1e6).sum()).filter(|total| *total > 0.0)
}

fn published_window(model: &str) -> Option<u64> {
    let priced = genai_prices::calculate(&PriceRequest::new(model, &genai_prices::Usage::default())).ok()?;
    let provider =
        genai_prices::Calculator::bundled().providers().find(|provider| provider.id() == priced.provider_id)?;
    provider.models().find(|known| known.id() == priced.model_id)?.context_window()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kept_price_agrees_with_the_table_and_one_that_varies_is_not_kept() {
        let usage = Usage {
            input_tokens: 50_000,
            output_tokens: 700,
            cache_read_tokens: 30_000,
            cache_write_tokens: 5000,
            requests: 1,
        };
        for model in ["gpt-4.1", "claude-sonnet-4-5", "gemini-2.5-pro", "my-own"] {
            let [kept, listed] =
                [at(Listing::of(model).price.unwrap(), usage), in_table(model, usage, SystemTime::now())];
            assert_eq!(format!("{kept:.9?}"), format!("{listed:.9?}"), "{model}");
        }
        assert_eq!(Listing::of("deepseek-chat").price, None, "it is cheaper at night");
        assert_eq!((Listing::of("gpt-4o-2024-08-06").window, Listing::of("my-own").window), (Some(128_000), None));
    }
}
