//! Reading and writing one piece of a value, on the shard that its name selects.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use blake3::Hash;
use futures::TryStreamExt;
use opendal::{Buffer, ErrorKind, Operator, services};
use recut_settings::{Remote, Service};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use crate::engine::Progress;
use crate::pieces::LARGEST_STORED;
use crate::redis::Redis;
use crate::{Failure, clouds, folder, web};

/// Keeps recut apart from ccache and sccache, and from its own other formats.
pub(crate) const NAMESPACE: &str = "recut-v1";
/// S3 asks for a pause when it answers 503, and for longer ones if it does so again.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(25),
    Duration::from_millis(100),
    Duration::from_millis(400),
];

pub(crate) struct Backend {
    shards: Vec<Shard>,
    progress: Progress,
}

struct Shard {
    name: String,
    weight: f64,
    setting: Remote,
    operator: OnceCell<Operator>,
    /// In place of the operator.
    redis: Option<Redis>,
}

impl Backend {
    pub fn new(setting: &Remote, progress: Progress) -> Self {
        #[expect(
            deprecated,
            reason = "ring has no post-quantum algorithms, but builds quickly"
        )]
        let provider = rustls::crypto::ring::default_provider();
        // Fails only if it has been done before.
        let _ = provider.install_default();
        let shard = |(name, weight, setting): (_, _, Remote)| Shard {
            name,
            weight,
            redis: (setting.service == Service::Redis).then(|| Redis::new(&setting)),
            setting,
            operator: OnceCell::new(),
        };
        let shards = setting.shards().into_iter().map(shard).collect();
        Self { shards, progress }
    }

    /// By weighted rendezvous hashing, so that a new shard takes names only for itself.
    fn shard_of(&self, name: &Hash) -> &Shard {
        let score = |shard: &Shard| {
            let draw = blake3::keyed_hash(name.as_bytes(), shard.name.as_bytes());
            let draw = u32::from_le_bytes(std::array::from_fn(|at| draw.as_bytes()[at]));
            shard.weight / -((f64::from(draw) + 0.5) / 2_f64.powi(32)).ln()
        };
        let best = (self.shards.iter()).max_by(|one, other| score(one).total_cmp(&score(other)));
        best.expect("every setting has a shard")
    }

    pub async fn read(&self, name: &Hash) -> Result<Option<Vec<u8>>, Failure> {
        let shard = self.shard_of(name);
        let read = retrying(|| shard.read(name, &self.progress)).await;
        read.inspect(|_| self.progress.note())
    }

    pub async fn write(&self, name: &Hash, piece: Vec<u8>) -> Result<(), Failure> {
        let (shard, piece) = (self.shard_of(name), Buffer::from(piece));
        let written = retrying(|| shard.write(name, piece.clone(), &self.progress));
        written.await.inspect(|()| self.progress.note())
    }

    /// Asks every shard for something that is not there.
    pub async fn ping(self: Arc<Self>) -> Result<(), Failure> {
        let name = blake3::hash(b"ping");
        for shard in &self.shards {
            match shard.read(&name, &self.progress).await {
                Ok(_) | Err(Failure::Damaged) => {}
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }
}

async fn retrying<T, F: Future<Output = Result<T, Failure>>>(
    attempt: impl Fn() -> F,
) -> Result<T, Failure> {
    let mut result = attempt().await;
    // The server may have closed a connection that was kept open.
    if matches!(result, Err(Failure::Unreachable(_) | Failure::Other)) {
        result = attempt().await;
    }
    for pause in PAUSES {
        if !matches!(result, Err(Failure::Status(429 | 500 | 503))) {
            break;
        }
        tokio::time::sleep(pause).await;
        result = attempt().await;
    }
    result
}

impl Shard {
    async fn operator(&self, progress: &Progress) -> Result<&Operator, Failure> {
        let build = || {
            let (setting, progress) = (self.setting.clone(), progress.clone());
            // Building an operator blocks: it looks at folders and reads certificates.
            let built = spawn_blocking(move || operator(&setting, progress));
            async { built.await.unwrap_or(Err(Failure::Other)) }
        };
        self.operator.get_or_try_init(build).await
    }

    fn path_of(&self, name: &Hash) -> String {
        let hex = name.to_hex();
        let path = match self.setting.value("layout") {
            Some("flat") => format!("{NAMESPACE}-{hex}"),
            Some("bazel") => format!(
                "ac/{}",
                blake3::hash(format!("{NAMESPACE}{hex}").as_bytes())
            ),
            _ => format!("{NAMESPACE}/{}/{}", &hex[..2], &hex[2..]),
        };
        match self.setting.value("prefix").map(|it| it.trim_matches('/')) {
            Some("") | None => path,
            Some(prefix) => format!("{prefix}/{path}"),
        }
    }

    fn file_at(&self, path: &str) -> Option<PathBuf> {
        (self.setting.service == Service::Folder).then(|| Path::new(&self.setting.path).join(path))
    }

    async fn read(&self, name: &Hash, progress: &Progress) -> Result<Option<Vec<u8>>, Failure> {
        let path = self.path_of(name);
        if let Some(redis) = &self.redis {
            return redis.read(&path).await;
        }
        let operator = self.operator(progress).await?;
        if let Some(file) = self.file_at(&path) {
            let is_touched = self.setting.is_on("update-mtime");
            let inspected = spawn_blocking(move || inspect(&file, is_touched)).await;
            inspected.unwrap_or(Err(Failure::Other))?;
        }
        let read = async {
            let mut stream = operator.reader(&path).await?.into_stream(..).await?;
            let mut piece = Vec::new();
            while let Some(buffer) = stream.try_next().await? {
                if piece.len() + buffer.len() > LARGEST_STORED {
                    return Err(Failure::Damaged.wrapped());
                }
                buffer.for_each(|bytes| piece.extend_from_slice(&bytes));
            }
            Ok(piece)
        };
        match read.await {
            Ok(piece) => Ok(Some(piece)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    async fn write(&self, name: &Hash, piece: Buffer, progress: &Progress) -> Result<(), Failure> {
        let path = self.path_of(name);
        if let Some(redis) = &self.redis {
            return redis.write(&path, &piece.to_bytes()).await;
        } else if let Some(file) = self.file_at(&path) {
            let setting = self.setting.clone();
            let written = spawn_blocking(move || folder::write(&setting, &file, &piece.to_bytes()));
            return Ok(written.await.or(Err(Failure::Other))??);
        }
        let operator = self.operator(progress).await?;
        let mut written = operator.write(&path, piece.clone()).await;
        // Plain HTTP caches know no folders, and WebDAV servers insist on them.
        if written.is_err()
            && self.setting.service == Service::Http
            && let Some(end) = path.rfind('/')
        {
            let _ = operator.create_dir(&path[..=end]).await;
            written = operator.write(&path, piece).await;
        }
        written?;
        Ok(())
    }
}

/// Opening a FIFO would never end, and a link may lead to one.
fn inspect(file: &Path, is_touched: bool) -> Result<(), Failure> {
    match fs::symlink_metadata(file) {
        Ok(found) if !found.is_file() => return Err(Failure::Damaged),
        Ok(_) if is_touched => drop(File::open(file).map(|it| it.set_modified(SystemTime::now()))),
        _ => {}
    }
    Ok(())
}

fn operator(setting: &Remote, progress: Progress) -> Result<Operator, Failure> {
    let operator = match setting.service {
        Service::Folder => return folder(setting),
        Service::Redis => return Err(Failure::Other),
        Service::Http => web::operator(setting)?,
        Service::S3 => clouds::s3(setting)?,
        Service::Gcs => clouds::gcs(setting)?,
        Service::Azure => clouds::azure(setting)?,
    };
    let transport = web::transport(setting, progress)?;
    let context = operator.context().with_http_transport(transport);
    Ok(operator.with_context(context))
}

/// Only for reading.
fn folder(setting: &Remote) -> Result<Operator, Failure> {
    // OpenDAL would create a missing folder itself, but with the daemon's umask.
    if !Path::new(&setting.path).is_dir() {
        match setting.is_read_only() {
            true => return Err(Failure::Unreachable(std::io::ErrorKind::NotFound)),
            false => folder::make_root(setting)?,
        }
    }
    Ok(Operator::new(services::Fs::default().root(&setting.path))?)
}
