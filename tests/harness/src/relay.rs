//! A relay in front of the real API server. It notes each request, and fakes nothing but faults.

use std::io::{BufReader, Read};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use crate::Kube;
use crate::http::{self, Listener};

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub path: String,
    /// The real API server's answer, if it was asked.
    pub status: Option<u16>,
}

impl Seen {
    /// Any attempt to change something other than Events.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.path.ends_with("/events")
    }
}

#[derive(Clone, Copy)]
pub enum Fault {
    None,
    /// Answer with this code, as a proxy would, and do not ask the API server.
    Status(u16),
    /// Hang up before the API server is asked.
    Drop,
    /// Hang up after it has answered.
    DropAnswer,
    Silence,
    SilenceAnswer,
}

type Policy = dyn Fn(&Seen, &[Seen]) -> Fault + Send + Sync;

pub struct Relay {
    listener: Listener,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Relay {
    /// `policy` gets each request and those before it. It may also act on the cluster, to stage a race.
    pub fn start(kube: &Kube, policy: impl Fn(&Seen, &[Seen]) -> Fault + Send + Sync + 'static) -> Self {
        let seen: Arc<Mutex<Vec<Seen>>> = Arc::default();
        let (kube, log) = (kube.clone(), seen.clone());
        let listener = Listener::start(move |tcp| while relay(&tcp, &kube, &policy, &log).is_some() {});
        Self { listener, seen }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.listener.port)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

/// One request. `None` ends the connection.
fn relay(mut tcp: &TcpStream, kube: &Kube, policy: &Policy, log: &Mutex<Vec<Seen>>) -> Option<()> {
    let request = http::read(&mut BufReader::new(tcp))?;
    let mut seen = Seen { method: request.method.clone(), path: request.path.clone(), status: None };
    let earlier = log.lock().unwrap().clone();
    let fault = policy(&seen, &earlier);

    let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let headers: Vec<_> = headers.filter(|(name, _)| ["accept", "content-type", "user-agent"].contains(name)).collect();
    let answer = matches!(fault, Fault::None | Fault::DropAnswer | Fault::SilenceAnswer)
        .then(|| kube.exchange(&request.method, &request.path, &headers, &request.body).ok())
        .flatten();
    seen.status = answer.as_ref().map(|answer| answer.status);
    log.lock().unwrap().push(seen);

    match (fault, answer) {
        (Fault::None, Some(answer)) => http::write(&mut tcp, answer.status, "keep-alive", &answer.body),
        (Fault::Status(code), _) => http::write(&mut tcp, code, "keep-alive", b"<html>from a proxy</html>"),
        (Fault::Silence | Fault::SilenceAnswer, _) => return tcp.read_to_end(&mut Vec::new()).ok().and(None),
        _ => return None,
    }
    Some(())
}
