use std::path::{Path, PathBuf};
use std::{fs, thread};

use serde_json::json;
use tempfile::TempDir;

use super::server::{Server, reply};
use super::{assert_fails, tiny_model};
use crate::local::hub::Hub;

const FILES: usize = 5;

/// Serves `model` as `owner/tiny`. `alter` gets each reply and the number of earlier requests.
fn serve(model: TempDir, alter: impl Fn(Vec<u8>, usize) -> Vec<u8> + Send + 'static) -> Server {
    Server::start(move |request, earlier| {
        let file = request.head.split(' ').nth(1).unwrap().strip_prefix("/v1/owner/tiny/resolve/main/");
        let content = file.and_then(|file| fs::read(model.path().join(file)).ok());
        alter(content.map_or_else(|| reply(404, "", ""), |content| reply(200, "", content)), earlier)
    })
}

fn find(server: &Server, vars: &[(&str, &str)], name: &str, cache: &Path) -> Result<PathBuf, String> {
    let vars = [vars, &[("HF_ENDPOINT", server.url.as_str())]].concat();
    Hub::from_vars(|name| vars.iter().find(|var| var.0 == name).map(|var| var.1.to_owned())).folder_of(name, cache)
}

#[test]
fn a_model_is_downloaded_once_however_many_ask() {
    let (server, cache) = (serve(tiny_model::folder(), |reply, _| reply), TempDir::new().unwrap());
    let find = || find(&server, &[("HF_TOKEN", "made-up")], "owner/tiny", cache.path()).unwrap();
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(find))));
    let requests = server.requests();
    assert_eq!(requests.iter().filter(|request| request.head.contains("model.safetensors")).count(), 1);
    assert!(requests.iter().all(|request| request.head.contains("authorization: Bearer made-up")));
    assert_eq!(fs::read(find().join("model.safetensors")).unwrap(), tiny_model::weights(0));
    assert_eq!(server.requests().len(), requests.len());
}

#[test]
fn a_bad_download_is_not_kept() {
    for (bad, expected) in
        [(reply(200, "", [0; 900])[..500].to_vec(), "broke off"), (reply(200, "", "<html>Sign in"), "something else")]
    {
        let server = serve(tiny_model::folder(), move |good, n| if n == FILES - 1 { bad.clone() } else { good });
        let cache = TempDir::new().unwrap();
        assert_fails(find(&server, &[], "owner/tiny", cache.path()), expected);
        let folder = find(&server, &[], "owner/tiny", cache.path()).unwrap();
        assert_eq!(fs::read(folder.join("model.safetensors")).unwrap(), tiny_model::weights(0));
    }
}

#[test]
fn another_architecture_is_refused_before_its_weights_are_fetched() {
    let model = tiny_model::folder();
    tiny_model::write_json(model.path(), "config.json", &json!({ "model_type": "mpnet" }));
    let (server, cache) = (serve(model, |reply, _| reply), TempDir::new().unwrap());
    assert_fails(find(&server, &[], "owner/tiny", cache.path()), "`mpnet` is not supported");
    assert!(!server.requests().iter().any(|request| request.head.contains("model.safetensors")));
}

#[test]
fn hugging_faces_own_cache_is_used_if_it_tells_the_pooling() {
    let (server, home) = (serve(tiny_model::folder(), |reply, _| reply), TempDir::new().unwrap());
    let model = home.path().join("hub/models--owner--tiny");
    let snapshot = model.join("snapshots/abc");
    ["refs", "snapshots"].iter().for_each(|folder| fs::create_dir_all(model.join(folder)).unwrap());
    fs::write(model.join("refs/main"), "abc").unwrap();
    fs::rename(tiny_model::folder().path(), &snapshot).unwrap();
    let vars = [("HF_HOME", home.path().to_str().unwrap()), ("HF_HUB_OFFLINE", "1")];
    assert_fails(find(&server, &vars, "owner/tiny", home.path()), "HF_HUB_OFFLINE is set");
    tiny_model::write_json(&snapshot, "1_Pooling/config.json", &json!({ "pooling_mode_cls_token": true }));
    assert_eq!(find(&server, &vars, "owner/tiny", home.path()), Ok(snapshot));
    assert!(server.requests().is_empty());
}

#[test]
fn wrong_names_are_explained() {
    let (server, cache) = (serve(tiny_model::folder(), |reply, _| reply), TempDir::new().unwrap());
    for name in ["", "tiny", "../tiny", "owner/..", "/no/such/folder", "owner/tiny?x"] {
        assert_fails(find(&server, &[], name, cache.path()), "neither a folder nor a Hugging Face name");
    }
    assert_fails(find(&server, &[], "owner/typo", cache.path()), "404 Not Found; check the model's name");
}
