//! Real servers on loopback, each of which wants a password, and ways to make them fail.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use tempfile::TempDir;

use crate::{process, tool};

pub const USER: &str = "builder";
pub const PASSWORD: &str = "hunter2";

#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Redis,
    Nginx,
    NginxWithTls,
    SeaweedFs,
}

pub struct Server {
    product: Product,
    folder: TempDir,
    /// The first is the one that recut talks to.
    ports: [u16; 8],
    child: Option<Child>,
}

impl Server {
    pub fn start(product: Product) -> Self {
        Self::start_with(product, None)
    }

    /// With a copy of `file` in its folder.
    pub fn start_with(product: Product, file: Option<&Path>) -> Self {
        // Another process may take a port between its choice and its use.
        let attempt = |_| {
            let listeners = [(); 8].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
            let mut server = Self {
                product,
                folder: TempDir::with_prefix("recut-server-").unwrap(),
                ports: listeners.map(|it| it.local_addr().unwrap().port()),
                child: None,
            };
            if let Some(file) = file {
                fs::copy(file, server.folder.path().join(file.file_name().unwrap())).unwrap();
            }
            match server.launch() {
                true => Ok(server),
                false => Err(fs::read_to_string(server.path("log")).unwrap()),
            }
        };
        let started = attempt(String::new()).or_else(attempt).or_else(attempt);
        started.unwrap_or_else(|log| panic!("the server does not start:\n{log}"))
    }

    /// Returns whether it is ready.
    fn launch(&mut self) -> bool {
        let mut command = match self.product {
            Product::Redis => self.redis(),
            Product::Nginx | Product::NginxWithTls => self.nginx(),
            Product::SeaweedFs => self.seaweed(),
        };
        let log = File::create(self.path("log")).unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log);
        let mut child = process::start(&mut command);
        process::wait_until("a server starts", || {
            child.try_wait().unwrap().is_some() || self.is_ready()
        });
        self.child = child.try_wait().unwrap().is_none().then_some(child);
        self.child.is_some()
    }

    fn is_ready(&self) -> bool {
        let is_listening = TcpStream::connect(("127.0.0.1", self.ports[0])).is_ok();
        let log = || fs::read_to_string(self.path("log")).unwrap();
        let is_loading = self.product == Product::Redis && !log().contains("Ready to accept");
        is_listening
            && !is_loading
            && (self.product != Product::SeaweedFs || {
                self.s3("", &["-X", "PUT"]);
                self.s3("/ready", &["-X", "PUT", "-d", "x"])
                    .status
                    .success()
            })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = Command::new(program.into());
        command
            .current_dir(self.folder.path())
            .env_clear()
            .env("HOME", self.folder.path())
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        command
    }

    fn redis(&self) -> Command {
        let mut command = self.command(tool("redis-server"));
        command.args([
            "--bind",
            "127.0.0.1",
            "::1",
            "--port",
            &self.ports[0].to_string(),
        ]);
        command.args(["--save", "", "--requirepass", PASSWORD, "--unixsocket"]);
        command.arg(self.path("socket"));
        command
    }

    fn nginx(&self) -> Command {
        let folder = self.folder.path();
        fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
        fs::write(self.path("users"), format!("{USER}:{{PLAIN}}{PASSWORD}\n")).unwrap();
        let tls = match self.product {
            Product::NginxWithTls => {
                let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
                    -keyout key.pem -out cert.pem -subj /CN=cache \
                    -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
                process::succeed(self.command("openssl").args(request.split_whitespace()));
                "ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem"
            }
            _ => "",
        };
        let (port, folder) = (self.ports[0], folder.display());
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let temporary = temporary.map(|it| format!("{it}_temp_path {it};")).concat();
        let settings = format!(
            "daemon off; master_process off; pid pid; events {{}}
             http {{ access_log off; {temporary} server {{
                 listen 127.0.0.1:{port} {tls};
                 root data; dav_methods PUT; create_full_put_path on;
                 auth_basic cache; auth_basic_user_file users;
                 if (-f {folder}/broken) {{ return 500; }}
             }} }}"
        );
        fs::write(self.path("nginx.conf"), settings).unwrap();
        let mut command = self.command(tool("nginx"));
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]);
        command.arg(self.folder.path());
        command
    }

    fn seaweed(&self) -> Command {
        let identities = serde_json::json!({"identities": [{
            "name": USER,
            "credentials": [{"accessKey": USER, "secretKey": PASSWORD}],
            "actions": ["Admin", "Read", "Write", "List"],
        }]});
        fs::write(self.path("s3.json"), identities.to_string()).unwrap();
        let flags = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
            -master.peers=none -master.volumeSizeLimitMB=64 -volume.max=30 -volume.minFreeSpace=0 \
            -s3 -s3.config=s3.json -s3.port.iceberg=0 -s3.localSocket=s3.sock \
            -filer.localSocket=filer.sock";
        let mut command = self.command(tool("weed"));
        command.args(flags.split_whitespace());
        for (part, ports) in SEAWEED_PARTS.iter().zip(self.ports.chunks(2)) {
            command.arg(format!("-{part}.port={}", ports[0]));
            command.arg(format!("-{part}.port.grpc={}", ports[1]));
        }
        command
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.ports[0])
    }

    /// S3's credentials come from the environment.
    pub fn url(&self) -> String {
        let address = self.address();
        match self.product {
            Product::Redis => format!("redis://{PASSWORD}@{address}/1"),
            Product::Nginx => format!("http://{USER}:{PASSWORD}@{address}/cache"),
            Product::NginxWithTls => format!("https://{USER}:{PASSWORD}@{address}/cache"),
            Product::SeaweedFs => format!("s3://cache/team|endpoint=http://{address}"),
        }
    }

    pub fn redis_cli(&self, arguments: &[&str]) -> String {
        let mut command = self.command(tool("redis-server").with_file_name("redis-cli"));
        command.env("REDISCLI_AUTH", PASSWORD);
        process::succeed(
            command
                .args(["-e", "-s", "socket", "-n", "1"])
                .args(arguments),
        )
    }

    fn s3(&self, path: &str, arguments: &[&str]) -> Output {
        let mut curl = self.command("curl");
        curl.args(["-sf", "--aws-sigv4", "aws:amz:us-east-1:s3"]);
        curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        curl.args(["-H", "content-type: application/octet-stream"]);
        curl.args(["-u", &format!("{USER}:{PASSWORD}")]);
        let url = format!("http://{}/cache{path}", self.address());
        process::run(curl.args(arguments).arg(url))
    }

    /// Changes one byte in each entry of at least this size.
    pub fn damage(&self, smallest: u64) {
        match self.product {
            Product::Redis => {
                let script = "for _, key in ipairs(redis.call('keys', '*')) do
                    local last = redis.call('strlen', key) - 1
                    if last >= tonumber(ARGV[1]) then
                        redis.call('setbit', key, last * 8, 1 - redis.call('getbit', key, last * 8))
                    end end";
                self.redis_cli(&["eval", script, "0", &smallest.to_string()]);
            }
            Product::Nginx | Product::NginxWithTls => {
                let mut files = files_in(&self.path("data"));
                files.retain(|file| file.metadata().unwrap().len() >= smallest);
                files.iter().for_each(|file| flip_last_byte(file));
            }
            Product::SeaweedFs => {
                let listing = process::text(&self.s3("", &[]).stdout);
                for object in listing.split("<Contents>").skip(1) {
                    let field = |tag| object.split(tag).nth(1).unwrap().split('<').next().unwrap();
                    if field("<Size>").parse::<u64>().unwrap() >= smallest {
                        let path = format!("/{}", field("<Key>"));
                        assert!(self.s3(&path, &["-o", "entry"]).status.success());
                        flip_last_byte(&self.path("entry"));
                        let put = self.s3(&path, &["-X", "PUT", "--data-binary", "@entry"]);
                        assert!(put.status.success());
                    }
                }
            }
        }
    }

    /// SeaweedFS loses its entries over it.
    pub fn answer_with_errors(&self, is_on: bool) {
        match (self.product, is_on) {
            (Product::Redis, _) => {
                let rules = if is_on {
                    ["-getrange", "-set"]
                } else {
                    ["+getrange", "+set"]
                };
                self.redis_cli(&["acl", "setuser", "default", rules[0], rules[1]]);
            }
            (Product::SeaweedFs, true) => assert!(self.s3("", &["-X", "DELETE"]).status.success()),
            (Product::SeaweedFs, false) => process::wait_until("a bucket", || self.is_ready()),
            (_, true) => fs::write(self.path("broken"), "").unwrap(),
            (_, false) => fs::remove_file(self.path("broken")).unwrap(),
        }
    }

    pub fn freeze(&self, is_on: bool) {
        let id = self.child.as_ref().unwrap().id() as i32;
        process::signal(id, if is_on { libc::SIGSTOP } else { libc::SIGCONT });
        process::wait_until("a signal", || (process::state(id) == Some('T')) == is_on);
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

const SEAWEED_PARTS: [&str; 4] = ["s3", "master", "volume", "filer"];

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if self.product == Product::SeaweedFs {
            // It has no flag for where these go.
            for (part, ports) in SEAWEED_PARTS.iter().zip(self.ports.chunks(2)) {
                let _ = fs::remove_file(format!("/tmp/seaweedfs-{part}-grpc-{}.sock", ports[1]));
            }
        }
    }
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let within = |path: PathBuf| match path.is_dir() {
        true => files_in(&path),
        false => vec![path],
    };
    entries.flat_map(within).collect()
}

pub fn flip_last_byte(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(file, bytes).unwrap();
}
