//! The dashboard's files. They are the same for everyone and hold no data, so a browser gets them without the token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

#[derive(rust_embed::Embed)]
#[folder = "dashboard"]
struct Dashboard;

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Dashboard::iter().fold(Router::new(), |router, name| {
        let path = format!("/{}", name.trim_end_matches("index.html"));
        let send = move || {
            let content = Dashboard::get(&name).map(|file| file.data).unwrap_or_default();
            std::future::ready(([(header::CONTENT_TYPE, media_type(&name))], content))
        };
        router.route(&path, get(send))
    })
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    }
}
