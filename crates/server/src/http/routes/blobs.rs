//! What travels between machines: git bundles, and a campaign's orders and reports.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use futures::StreamExt;
use shiftboss_api::{BLOB_TYPE, StoredBlob};
use shiftboss_core::Dirs;
use shiftboss_engine::Record;
use shiftboss_tools::blocking;
use tokio::time::timeout;
use tokio_util::io::ReaderStream;

use super::Shared;
use crate::http::problem::{Given, Refusal, Reply};
use crate::http::service::Service;

const LARGEST_BLOB: u64 = 2 << 30;
const BLOB: &str = "blob";
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes a body")]
struct Bytes(Vec<u8>);

/// Store a blob
///
/// Up to 2 GB. If it is a git bundle, a run with `bundle:ID` as its `repo` starts from its first branch.
#[utoipa::path(put, path = "/v1/blobs/{id}", params(("id" = String, Path, description = "The BLAKE3 hash of the body")),
    request_body(content = Bytes, content_type = "application/octet-stream"),
    responses((status = 201, description = "It is on disk", body = StoredBlob)))]
pub async fn put_blob(
    State(service): Shared,
    Given(Path(claimed)): Given<Path<String>>,
    body: Body,
) -> Reply<(StatusCode, Json<StoredBlob>)> {
    let too_large = || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "the blob is over the limit of 2 GB");
    if axum::body::HttpBody::size_hint(&body).lower() > LARGEST_BLOB {
        return Err(too_large());
    }
    let (mut file, mut hash) = (tempfile::NamedTempFile::new_in(service.dirs().guests())?, blake3::Hasher::new());
    let (mut chunks, cut) = (body.into_data_stream(), |status| Refusal::new(status, "the blob did not arrive whole"));
    while let Some(chunk) =
        timeout(LONGEST_SILENCE, chunks.next()).await.map_err(|_| cut(StatusCode::REQUEST_TIMEOUT))?
    {
        let chunk = chunk.map_err(|_| cut(StatusCode::BAD_REQUEST))?;
        if hash.update(&chunk).count() > LARGEST_BLOB {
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
    let folder = service.dirs().guest(&id.to_hex());
    let keeping = move || {
        file.as_file().sync_data()?;
        Dirs::create_private(&folder)?;
        file.persist(folder.join(BLOB)).map_err(std::io::Error::from)
    };
    blocking(keeping).await?;
    Ok((StatusCode::CREATED, Json(StoredBlob { id: id.to_string() })))
}

/// Get a blob
#[utoipa::path(get, path = "/v1/blobs/{id}", params(("id" = String, Path)),
    responses((status = 200, description = "As it was stored", body = Bytes, content_type = "application/octet-stream")))]
pub async fn get_blob(State(service): Shared, Given(Path(id)): Given<Path<String>>) -> Reply<impl IntoResponse> {
    streamed(File::open(find(&service, &id)?)?)
}

/// Fetch the work of a run that started from a bundle
///
/// One commit on top of the one that was sent, with the files as of the last checkpoint.
#[utoipa::path(get, path = "/v1/runs/{id}/bundle", params(("id" = String, Path)),
    responses((status = 200, description = "A git bundle", body = Bytes, content_type = "application/octet-stream")))]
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
        Reply::Ok(File::open(file.path())?)
    };
    streamed(service.chore(packing).await?)
}

/// The repository for a bundle's runs. Blocks.
pub fn checkout(service: &Service, id: &str) -> Reply<PathBuf> {
    let bundle = find(service, id)?;
    shiftboss_store::check_out_bundle(&bundle, &bundle.with_file_name("guest"))?;
    Ok(bundle.with_file_name("guest"))
}

fn find(service: &Service, id: &str) -> Reply<PathBuf> {
    let folder = blake3::Hash::from_hex(id).ok().map(|id| service.dirs().guest(&id.to_hex()));
    let folder = folder.filter(|folder| folder.join(BLOB).exists()).ok_or_else(|| {
        Refusal::new(StatusCode::NOT_FOUND, "there is no such blob").with_hint("send it with `PUT /v1/blobs/{id}`")
    })?;
    // `gc` goes by when it was last wanted.
    let _ = File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now()));
    Ok(folder.join(BLOB))
}

fn streamed(file: File) -> Reply<impl IntoResponse> {
    let headers =
        [(header::CONTENT_TYPE, BLOB_TYPE.to_owned()), (header::CONTENT_LENGTH, file.metadata()?.len().to_string())];
    Ok((headers, Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from(file), 64 << 10))))
}
