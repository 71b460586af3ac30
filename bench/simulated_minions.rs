//! Plays minions against any master on loopback, for `bench/master.py`.
//!
//! `simulated-minions PORT COUNT` signs that many in at once. It then takes a line `pillar N`,
//! `file N` or `return N` on stdin, sends that many requests as its first minion, and prints a line.
//! Meanwhile each minion answers every job with true.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hostctl_value::{Map, Value, map};
use hostctl_wire::msgpack::bytes_in;
use hostctl_wire::{
    Admission, Link, PrivateKey, RequestClient, Session, SignIn, Subscriber, Transport, open_job,
    open_pillar,
};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

/// The size of the file `file` that the benchmark puts in the state root.
const FILE_SIZE: usize = 4096;

struct Minion {
    requests: RequestClient,
    session: Session,
    key: Arc<PrivateKey>,
}

async fn link(port: u16) -> Result<Link> {
    Ok(Link::new(TcpStream::connect(("127.0.0.1", port)).await?, 1 << 20, None))
}

impl Minion {
    async fn sign_in(port: u16, id: String, key: Arc<PrivateKey>) -> Result<Minion> {
        let mut requests = RequestClient::connect(link(port).await?, Transport::ZeroMq).await?;
        let request = SignIn::new(&id, key.public());
        let Admission::Accepted(grant, master) =
            request.admission(&requests.ask(&request.envelope()).await?, &key, None)?
        else {
            bail!("{id} is not accepted");
        };
        Ok(Minion { session: Session::new(&id, &key, grant, master)?, requests, key })
    }

    async fn ask(&mut self, command: &str, fields: Map) -> Result<Value> {
        let (envelope, nonce) = self.session.envelope(command, fields);
        let (reply, Session { master, algorithms, .. }) =
            (self.requests.ask(&envelope).await?, &self.session);
        Ok(match command {
            "_pillar" => open_pillar(&reply, &nonce, master, &self.key, *algorithms)?,
            _ => self.session.open(&reply, &nonce)?,
        })
    }

    /// Asks for pillar with grains of about the size that a real minion has.
    async fn pillar(&mut self) -> Result<()> {
        let mut grains: Map = (0..100)
            .map(|index| (format!("grain_{index}"), "a value of thirty bytes, or so"))
            .collect();
        grains.insert("id", &self.session.id);
        let fields = map! { "grains" => grains, "saltenv" => Value::Null, "pillarenv" => Value::Null, "ver" => "2" };
        let pillar = self.ask("_pillar", fields).await?;
        ensure!(
            pillar.get("node").and_then(Value::as_str) == Some(&self.session.id),
            "the pillar is {pillar}"
        );
        Ok(())
    }

    async fn file(&mut self) -> Result<()> {
        let piece = self
            .ask("_serve_file", map! { "saltenv" => "base", "path" => "file", "loc" => 0 })
            .await?;
        ensure!(bytes_in(&piece, "data")?.len() == FILE_SIZE, "the file is not whole");
        Ok(())
    }

    async fn answer(&mut self, jid: Value) -> Result<()> {
        let fields = map! {
            "jid" => jid, "fun" => "test.ping", "fun_args" => Value::List(vec![]), "return" => true, "retcode" => 0, "success" => true,
        };
        self.ask("_return", fields).await.map(drop)
    }

    async fn answer_jobs(mut self, mut jobs: Subscriber) -> Result<()> {
        loop {
            let job = open_job(&jobs.next().await?, &self.session.grant.publish_key, None)?;
            self.answer(job.get("jid").cloned().context("a job has no jid")?).await?;
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let number = |index| std::env::args().nth(index).and_then(|word| word.parse::<u16>().ok());
    let (port, count) = number(1).zip(number(2)).context("usage: simulated-minions PORT COUNT")?;
    // Making thousands of keys would take many minutes, and costs the master nothing.
    let (key, mut starting) =
        (Arc::new(PrivateKey::from_pem(&PrivateKey::generate()?)?), JoinSet::new());
    for index in 0..count {
        let key = key.clone();
        starting.spawn(async move {
            let mut minion = Minion::sign_in(port, format!("minion{index}"), key).await?;
            minion.pillar().await?;
            let link = link(minion.session.grant.publish_port).await?;
            let jobs = Subscriber::connect(link, Transport::ZeroMq, &minion.session).await?;
            anyhow::Ok(tokio::spawn(minion.answer_jobs(jobs)))
        });
    }
    starting.join_all().await.into_iter().try_for_each(|started| started.map(drop))?;
    let mut first = Minion::sign_in(port, "minion0".into(), key).await?;
    println!("ready");
    while let Some(line) = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await? {
        let line = line?;
        let (kind, count) = line.split_once(' ').context("a line has a kind and a count")?;
        for _ in 0..count.parse::<u32>()? {
            match kind {
                "pillar" => first.pillar().await,
                "file" => first.file().await,
                _ => first.answer("req".into()).await,
            }?;
        }
        println!("done");
    }
    Ok(())
}
