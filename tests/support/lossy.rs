//! A proxy that loses chosen requests or their answers.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Message {
    head: String,
    pub body: Vec<u8>,
}

#[derive(Clone, Copy)]
pub enum Loss {
    Nothing,
    Request,
    /// After so many of its bytes.
    Answer(u64),
}

pub struct Lossy {
    pub address: String,
    /// How often each step was tried.
    pub tries: Arc<Mutex<BTreeMap<String, usize>>>,
}

impl Message {
    pub fn read(stream: &TcpStream) -> Option<Self> {
        let (mut reader, mut message) = (BufReader::new(stream), Self { head: String::new(), body: Vec::new() });
        while !message.head.ends_with("\r\n\r\n") {
            reader.read_line(&mut message.head).ok().filter(|size| *size > 0)?;
        }
        reader.take(message.header("content-length").parse().unwrap_or(0)).read_to_end(&mut message.body).ok()?;
        Some(message)
    }

    pub fn header(&self, name: &str) -> &str {
        let mut fields = self.head.lines().filter_map(|line| line.split_once(": "));
        fields.find(|(field, _)| field.eq_ignore_ascii_case(name)).unwrap_or_default().1
    }

    /// Without the query.
    pub fn target(&self) -> &str {
        self.head.split([' ', '?']).nth(1).unwrap()
    }

    /// Such as `POST runs/turns`, without the ids.
    fn step(&self) -> String {
        let (method, path) = (self.head.split(' ').next().unwrap(), self.target());
        format!("{method} {}", path.split('/').skip(2).step_by(2).collect::<Vec<_>>().join("/"))
    }
}

impl Lossy {
    /// `plan` gets the step, and how often it has been tried before.
    pub fn before(server: &str, plan: impl Fn(&str, usize) -> Loss + Send + Sync + 'static) -> Self {
        let (listener, tries) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<BTreeMap<_, usize>>>::default());
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), tries: tries.clone() };
        let server = server.to_owned();
        let pass = Arc::new(move |mut client: TcpStream| {
            let request = Message::read(&client)?;
            let earlier = *tries.lock().unwrap().entry(request.step()).and_modify(|tries| *tries += 1).or_insert(1) - 1;
            let kept = match plan(&request.step(), earlier) {
                Loss::Request => return None,
                Loss::Answer(kept) => kept,
                Loss::Nothing => u64::MAX,
            };
            let mut server = TcpStream::connect(&server).ok()?;
            let head = request.head.replacen("\r\n", "\r\nconnection: close\r\n", 1);
            server.write_all(&[head.as_bytes(), &request.body].concat()).ok()?;
            server.peek(&mut [0]).ok()?;
            std::io::copy(&mut server.take(kept), &mut client).ok()
        });
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let pass = pass.clone();
                std::thread::spawn(move || pass(client));
            }
        });
        proxy
    }
}
