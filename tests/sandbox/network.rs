//! What can be reached. Every server here is the test's own, on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::{Arc, Mutex};

use shiftboss_stubs::Step;

use super::{Case, cases};
use crate::support::{Agent, assert_contains, done};

/// Answers every HTTP request, as a server or as a proxy, and keeps their first lines.
struct Web {
    port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Web {
    fn serve() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = web.requests.clone();
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let head: Vec<String> = BufReader::new(&connection)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                requests.lock().unwrap().extend(head.into_iter().next());
                let _ = connection.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n");
            }
        });
        web
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn python(code: &str) -> String {
    format!("python3 -c 'from socket import *; {code}'")
}

fn the_machine_s_ports_and_sockets_cannot_be_reached(case: Case) {
    let rig = case.rig();
    let web = Web::serve();
    let name = rig.root.display().to_string();
    let (outside, inside) = (rig.root.join("outside.sock"), rig.workspace.join("inside.sock"));
    let _listeners = [
        UnixListener::bind(&outside),
        UnixListener::bind(&inside),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()),
    ]
    .map(Result::unwrap);
    let echo = UdpSocket::bind("127.0.0.1:0").unwrap();
    let udp_port = echo.local_addr().unwrap().port();
    std::thread::spawn(move || echo.recv_from(&mut [0; 8]).and_then(|(_, sender)| echo.send_to(b"x", sender)));

    let attempts = [
        format!("curl -sS 127.0.0.1:{}", web.port),
        python(&format!("create_connection((\"::ffff:127.0.0.1\", {}))", web.port)),
        python(&format!("socket().sendto(b\"\\r\\n\", MSG_FASTOPEN, (\"127.0.0.1\", {}))", web.port)),
        python(&format!(
            "s = socket(type=SOCK_DGRAM); s.settimeout(1); s.sendto(b\"x\", (\"127.0.0.1\", {udp_port})); s.recv(1)"
        )),
        python(&format!("socket(AF_UNIX).connect({outside:?})")),
        python("socket(AF_UNIX).connect(\"inside.sock\")"),
        python(&format!("socket(AF_UNIX).connect(\"\\0{name}\")")),
    ];
    rig.stops(&attempts.each_ref().map(String::as_str));
    assert_eq!(web.requests().len(), 1);
}

fn a_command_s_own_sockets_work(case: Case) {
    let pair = |family: &str, address: &str| {
        python(&format!(
            "l = socket({family}); l.bind({address}); l.listen(); c = socket({family}); c.connect(l.getsockname()); c.send(b\"x\"); assert l.accept()[0].recv(1)"
        ))
    };
    let rig = case.rig();
    let hidden = format!("\"\\0{}\"", rig.root.display());
    let again = python("s = socket(); s.bind((\"\", 0)); a = s.getsockname(); s.close(); socket().bind(a)");
    let from_address = python(
        "l = create_server((\"127.0.0.1\", 0)); create_connection(l.getsockname(), source_address=(\"127.0.0.1\", 0)).send(b\"x\")",
    );
    rig.allows(&from_address);
    rig.allows(
        &[pair("AF_INET", "(\"\", 0)"), pair("AF_UNIX", "\"own.sock\""), pair("AF_UNIX", &hidden), again].join("; "),
    );
}

fn the_setting_opens_named_hosts_and_ports_through_the_user_s_proxy(case: Case) {
    let (mut rig, database, proxy) = (case.rig(), Web::serve(), Web::serve());
    assert_contains(
        &rig.exec(&format!("curl -sS 127.0.0.1:{}", database.port)).stderr,
        "`sandbox.network: [localhost:PORT]`",
    );

    rig.export("HTTP_PROXY", format!("http://127.0.0.1:{}", proxy.port));
    rig.configure(&format!("network: ['127.0.0.1:{}', '*.open.test']", database.port));
    assert_eq!(
        rig.allows(&format!("curl -sSf 127.0.0.1:{}; curl -sSf http://files.open.test/a", database.port)),
        "hello\nhello\n"
    );
    assert_contains(
        &rig.exec("curl -sSf http://closed.test/").stderr,
        "`sandbox.network: [closed.test]` would allow it",
    );
    assert_eq!(proxy.requests(), ["GET http://files.open.test/a HTTP/1.1"]);
}

fn a_wildcard_does_not_open_the_machine_itself(case: Case) {
    let (mut rig, web) = (case.rig(), Web::serve());
    rig.configure(&format!("network: '*:{}'", web.port));
    let through_proxy = format!("curl -sSf --noproxy '' http://localhost:{}/", web.port);
    rig.stops(&[&through_proxy]);
    assert_eq!(web.requests().len(), 1);
}

fn an_install_gets_its_registries_and_no_other_command_does(case: Case) {
    // The install's own script, and one that was left running to borrow its proxy.
    let install = "#!/bin/sh\necho $http_proxy > proxy; curl -sf http://pypi.org/own http://elsewhere.test/; until test -f tried; do sleep 0.05; done\n";
    let borrower = "until test -s proxy; do sleep 0.05; done; curl -s -m 5 -x $(cat proxy) http://pypi.org/borrowed; touch tried\n";
    let script = [
        Step::command("sh borrow.sh &"),
        Step::command(".venv/bin/pip install six"),
        Step::command("sh later.sh"),
        done(),
    ];
    let (mut rig, proxy) = (case.scripted(Agent::NativeChat, script), Web::serve());
    rig.export("HTTP_PROXY", format!("http://127.0.0.1:{}", proxy.port));
    rig.set("policy", "{allow: .venv/bin/pip install *}");
    rig.write(".venv/bin/pip", install);
    rig.write("borrow.sh", borrower);
    rig.write("later.sh", "echo \"proxy=$http_proxy.\"; curl -s -m 5 -x $(cat proxy) http://pypi.org/later\n");
    rig.sh("chmod +x .venv/bin/pip");
    rig.run(&["--verify", "true"]);
    assert_eq!(proxy.requests(), ["GET http://pypi.org/own HTTP/1.1"], "{}", rig.told(2));
    assert_contains(&rig.told(2), "`sandbox.network: [elsewhere.test]`");
    assert_contains(&rig.told(3), "proxy=.");
}

cases!(everywhere:
    the_machine_s_ports_and_sockets_cannot_be_reached
    a_command_s_own_sockets_work
    the_setting_opens_named_hosts_and_ports_through_the_user_s_proxy
    a_wildcard_does_not_open_the_machine_itself
    an_install_gets_its_registries_and_no_other_command_does
);
