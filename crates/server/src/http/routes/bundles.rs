//! Trees that come from another machine, and the work that goes back to it.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use futures::StreamExt;
use shiftboss_api::{BUNDLE_TYPE, StoredBundle};
use shiftboss_engine::Record;
use shiftboss_tools::blocking;
use tokio::time::timeout;
use tokio_util::io::ReaderStream;

use super::Shared;
use crate::http::problem::{Given, Refusal, Reply};
use crate::http::service::Service;

const LARGEST_BUNDLE: u64 = 2 << 30;
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes a body")]
struct GitBundle(Vec<u8>);

/// Send a tree
///
/// A git bundle of up to 2 GB, with no prerequisites. A run with `bundle:ID` as its `repo` starts from its first branch.
#[utoipa::path(put, path = "/v1/bundles/{id}", params(("id" = String, Path, description = "The BLAKE3 hash of the bundle")),
    request_body(content = GitBundle, content_type = "application/octet-stream"),
    responses((status = 201, description = "It is checked out", body = StoredBundle)))]
pub async fn add_bundle(
    State(service): Shared,
    Given(Path(claimed)): Given<Path<String>>,
    body: Body,
) -> Reply<(StatusCode, Json<StoredBundle>)> {
    let too_large = || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "the bundle is over the limit of 2 GB");
    if axum::body::HttpBody::size_hint(&body).lower() > LARGEST_BUNDLE {
        return Err(too_large());
    }
    let (mut file, mut hash) = (tempfile::NamedTempFile::new_in(service.dirs().guests())?, blake3::Hasher::new());
    let (mut chunks, cut) = (body.into_data_stream(), |status| Refusal::new(status, "the bundle did not arrive whole"));
    while let Some(chunk) =
        timeout(LONGEST_SILENCE, chunks.next()).await.map_err(|_| cut(StatusCode::REQUEST_TIMEOUT))?
    {
        let chunk = chunk.map_err(|_| cut(StatusCode::BAD_REQUEST))?;
        if hash.update(&chunk).count() > LARGEST_BUNDLE {
            return Err(too_large());
        }
        file = blocking(move || file.write_all(&chunk).map(|()| file)).await?;
    }
    let id = hash.finalize();
    if !claimed.eq_ignore_ascii_case(&id.to_hex()) {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            format!("the body's BLAKE3 hash is {id}, and not the id in the path"),
        ));
    }
    service.chore(move |service| shiftboss_store::check_out_bundle(file.path(), &place(service, id))).await?;
    Ok((StatusCode::CREATED, Json(StoredBundle { id: id.to_string() })))
}

/// Ask whether a tree is here already
#[utoipa::path(get, path = "/v1/bundles/{id}", params(("id" = String, Path, description = "The BLAKE3 hash of the bundle")),
    responses((status = 200, description = "It need not be sent", body = StoredBundle)))]
pub async fn find_bundle(State(service): Shared, Given(Path(id)): Given<Path<String>>) -> Reply<Json<StoredBundle>> {
    checkout(&service, &id).map(|_| Json(StoredBundle { id }))
}

/// Fetch the work of a run that started from a bundle
///
/// One commit on top of the one that was sent, with the files as of the last checkpoint.
#[utoipa::path(get, path = "/v1/runs/{id}/bundle", params(("id" = String, Path)),
    responses((status = 200, description = "A git bundle", body = GitBundle, content_type = "application/octet-stream")))]
pub async fn get_bundle_of_run(
    State(service): Shared,
    Given(Path(id)): Given<Path<String>>,
) -> Reply<impl IntoResponse> {
    let run = service.read(move |service, store| service.run_in(store, &id)).await?;
    if !service.roots.is_guest(&run) {
        return Err(
            Refusal::new(StatusCode::CONFLICT, "that run did not start from a bundle").with_hint("get its diff")
        );
    }
    let packing = move |service: &Service| {
        let file = tempfile::NamedTempFile::new_in(service.dirs().guests())?;
        Record::open(service.dirs(), &run.id, &run.origin)?.bundle(file.path())?;
        Reply::Ok(std::fs::File::open(file.path())?)
    };
    let file = service.chore(packing).await?;
    let headers =
        [(header::CONTENT_TYPE, BUNDLE_TYPE.to_owned()), (header::CONTENT_LENGTH, file.metadata()?.len().to_string())];
    Ok((headers, Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from(file), 64 << 10))))
}

pub fn checkout(service: &Service, id: &str) -> Reply<PathBuf> {
    let folder = blake3::Hash::from_hex(id).ok().map(|id| place(service, id)).filter(|folder| folder.is_dir());
    let folder = folder.ok_or_else(|| {
        Refusal::new(StatusCode::NOT_FOUND, "there is no such bundle").with_hint("send it with `PUT /v1/bundles/{id}`")
    })?;
    // `gc` goes by when it was last wanted.
    let _ = std::fs::File::open(folder.with_file_name("")).and_then(|parent| parent.set_modified(SystemTime::now()));
    Ok(folder)
}

fn place(service: &Service, id: blake3::Hash) -> PathBuf {
    service.dirs().guests().join(&id.to_hex()[..32]).join("guest")
}
