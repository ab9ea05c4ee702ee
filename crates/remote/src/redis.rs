//! A Redis server or cluster. OpenDAL's service cannot reach one by an IPv6 address.

use std::error::Error;
use std::io;

use parking_lot::Mutex;
use recut_settings::Remote;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue,
    IntoConnectionInfo, RedisConnectionInfo, RedisError, RedisResult,
};
use tokio::sync::Semaphore;

use crate::Failure;
use crate::pieces::LARGEST_STORED;

const MOST_CONNECTIONS: usize = 64;

pub(crate) struct Redis {
    setting: Remote,
    /// Each request has a connection to itself, so that a lookup never waits behind an upload.
    idle: Mutex<Vec<Connection>>,
    permits: Semaphore,
}

enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Redis {
    pub fn new(setting: &Remote) -> Self {
        Self {
            setting: setting.clone(),
            idle: Mutex::default(),
            permits: Semaphore::new(MOST_CONNECTIONS),
        }
    }

    pub async fn read(&self, key: &str) -> Result<Option<Vec<u8>>, Failure> {
        // Unlike `GET`, it bounds the answer. A missing key gives nothing, and no piece is empty.
        let mut command = redis::cmd("GETRANGE");
        let piece: Vec<u8> = self
            .ask(command.arg(key).arg(0).arg(LARGEST_STORED))
            .await?;
        match piece.len() {
            0 => Ok(None),
            1..=LARGEST_STORED => Ok(Some(piece)),
            _ => Err(Failure::Damaged),
        }
    }

    pub async fn write(&self, key: &str, piece: &[u8]) -> Result<(), Failure> {
        let mut command = redis::cmd("SET");
        command.arg(key).arg(piece);
        if let Ok(seconds @ 1_u64..) = self.text("ttl").parse() {
            command.arg("EX").arg(seconds);
        }
        self.ask(&command).await
    }

    fn text(&self, name: &str) -> &str {
        self.setting.value(name).unwrap_or_default()
    }

    async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, Failure> {
        let _permit = self.permits.acquire().await;
        let idle = self.idle.lock().pop();
        let mut connection = match idle {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let answer = match &mut connection {
            Connection::Single(it) => command.query_async(it).await,
            Connection::Cluster(it) => command.query_async(it).await,
        };
        match answer {
            Ok(_) => self.idle.lock().push(connection),
            // After a restart of the server, the others are dead too.
            Err(_) => self.idle.lock().clear(),
        }
        Ok(answer?)
    }

    async fn connect(&self) -> RedisResult<Connection> {
        let nodes = self.text("cluster").split(',').filter(|it| !it.is_empty());
        let url = |node: &str| match node.split_once("://") {
            Some(("tcp", place)) => format!("redis://{place}"),
            Some(_) => node.to_owned(),
            None => format!("redis://{node}"),
        };
        let nodes: Vec<_> = nodes
            .map(|it| self.at(url(it)))
            .collect::<RedisResult<_>>()?;
        if !nodes.is_empty() {
            return Ok(Connection::Cluster(
                ClusterClient::new(nodes)?.get_async_connection().await?,
            ));
        }
        let address = match self.setting.scheme.as_str() {
            "redis+unix" => self.at(ConnectionAddr::Unix(self.setting.path.clone().into())),
            scheme => self.at(format!("{scheme}://{}", self.setting.host)),
        };
        // The caller keeps the time.
        let patient = AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None);
        let client = Client::open(address?)?;
        Ok(Connection::Single(
            client
                .get_multiplexed_async_connection_with_config(&patient)
                .await?,
        ))
    }

    fn at(&self, address: impl IntoConnectionInfo) -> RedisResult<ConnectionInfo> {
        let mut login = RedisConnectionInfo::default().set_db(self.text("db").parse().unwrap_or(0));
        if !self.text("user").is_empty() {
            login = login.set_username(self.text("user"));
        }
        if !self.text("password").is_empty() {
            login = login.set_password(self.text("password"));
        }
        Ok(address.into_connection_info()?.set_redis_settings(login))
    }
}

impl From<RedisError> for Failure {
    fn from(error: RedisError) -> Self {
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        match causes.find_map(|it| it.downcast_ref::<io::Error>()) {
            Some(cause) => io::Error::from(cause.kind()).into(),
            None if error.is_connection_refusal() => {
                Self::Unreachable(io::ErrorKind::ConnectionRefused)
            }
            None if error.kind() == redis::ErrorKind::AuthenticationFailed => Self::Denied,
            None => Self::Other,
        }
    }
}
