//! Tests of the remote backends and their failures.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, thread};

use recut_settings::{Caller, Settings, Tool};

use super::*;

const LIMIT: usize = 4 << 20;

fn server(text: &str) -> Server {
    let mut caller = Caller::new(Tool::Recut, Vec::new());
    caller.set("HOME", "/nonexistent");
    caller.set("RECUT_REMOTE_STORAGE", text);
    Server::new(&Settings::load_for(&caller).unwrap().remotes.list[0])
}

fn in_folder(folder: &Path, rest: &str) -> Server {
    server(&format!("file:{}{rest}|data-timeout=1m", folder.display()))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let within = |path: PathBuf| {
        if path.is_dir() {
            files(&path)
        } else {
            vec![path]
        }
    };
    entries.flat_map(within).collect()
}

fn get(server: &Server, limit: usize) -> Result<Option<Vec<u8>>, Failure> {
    server.get(&blake3::hash(b"name"), limit, Purpose::Needed)
}

/// A web server that answers each request by its method and path, and then hangs up.
fn serving(
    timeout: &str,
    mut answer: impl FnMut(&str, &str, &mut TcpStream) -> io::Result<()> + Send + 'static,
) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let mut lengths = head
                .iter()
                .filter_map(|it| it.strip_prefix("content-length: "));
            let length = lengths.next().map_or(0, |it| it.parse().unwrap());
            reader.read_exact(&mut vec![0; length]).unwrap();
            let request: Vec<_> = head[0].split(' ').collect();
            let _ = answer(request[0], request[1], &mut stream);
        }
    });
    server(&format!("{url}|data-timeout={timeout}"))
}

fn answering(timeout: &str, answer: fn(&mut TcpStream) -> io::Result<()>) -> Server {
    serving(timeout, move |_, _, stream| answer(stream))
}

#[test]
fn a_server_that_asks_to_slow_down_is_asked_again() {
    let mut statuses = [503, 503, 404, 503, 503, 503, 503].into_iter();
    let server = serving("1m", move |_, _, stream| {
        let status = statuses.next().unwrap_or(404);
        write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n")
    });
    assert_eq!(get(&server, LIMIT), Ok(None));
    assert_eq!(get(&server, LIMIT), Err(Failure::Status(503)));
}

#[test]
fn folders_are_made_where_webdav_wants_them() {
    const FOLDER: &str = "<multistatus xmlns='DAV:'><response><href>/</href><propstat><prop>\
        <getlastmodified>Thu, 01 Jan 2026 00:00:00 GMT</getlastmodified>\
        <resourcetype><collection/></resourcetype></prop><status>HTTP/1.1 200 OK</status>\
        </propstat></response></multistatus>";
    let mut made = vec!["/".to_owned()];
    let server = serving("1m", move |method, path, stream| {
        let exists = |path: &str| made.iter().any(|it| it == path);
        let parent = &path[..=path.trim_end_matches('/').rfind('/').unwrap_or(0)];
        let (status, body) = match method {
            "PROPFIND" if exists(path) => (207, FOLDER),
            "PROPFIND" => (404, ""),
            _ if !exists(parent) => (409, ""),
            _ => (201, ""),
        };
        made.extend((status == 201).then(|| path.to_owned()));
        write!(
            stream,
            "HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{body}"
        )
    });
    for name in [b"one", b"two"] {
        assert_eq!(server.put(&blake3::hash(name), b"value"), Ok(()));
    }
}

#[test]
fn values_of_any_length_come_back_unless_a_piece_is_lost() {
    for length in [0, 999_999, 1_000_000, 1_000_001, 3_000_000] {
        let folder = tempfile::tempdir().unwrap();
        let server = in_folder(folder.path(), "|umask=007");
        let value: Vec<u8> = (0..length).map(|at| (at % 251) as u8).collect();
        assert_eq!(get(&server, LIMIT), Ok(None));
        server.put(&blake3::hash(b"name"), &value).unwrap();
        assert!(get(&server, LIMIT) == Ok(Some(value)));
        if length > 0 {
            assert_eq!(get(&server, length - 1), Err(Failure::Damaged));
        }
        let pieces = files(folder.path());
        assert_eq!(pieces.len(), length.div_ceil(1_000_000).max(1));
        assert_eq!(
            pieces[0].metadata().unwrap().permissions().mode() & 0o777,
            0o660
        );
        fs::remove_file(&pieces[0]).unwrap();
        assert_eq!(get(&server, LIMIT), Ok(None));
    }
}

#[test]
fn what_is_no_piece_is_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let server = in_folder(folder.path(), "");
    server.put(&blake3::hash(b"name"), b"value").unwrap();
    let file = &files(folder.path())[0];
    fs::File::create(file).unwrap().set_len(1 << 36).unwrap();
    assert_eq!(get(&server, usize::MAX), Err(Failure::Damaged));
    fs::remove_file(file).unwrap();
    std::os::unix::fs::symlink("/dev/zero", file).unwrap();
    assert_eq!(get(&server, usize::MAX), Err(Failure::Damaged));
    assert!(!server.is_suspended());
}

#[test]
fn shards_share_the_names_by_weight() {
    let folder = tempfile::tempdir().unwrap();
    let server = in_folder(folder.path(), "/*|shards=a(3),b|layout=flat");
    for number in 0..100_u8 {
        let name = blake3::hash(&[number]);
        server.put(&name, &[number]).unwrap();
        assert_eq!(
            server.get(&name, 1, Purpose::Needed),
            Ok(Some(vec![number]))
        );
    }
    assert!((65..85).contains(&files(&folder.path().join("a")).len()));
}

#[test]
fn an_endless_answer_is_cut_short() {
    fn flood(stream: &mut TcpStream, status: &str) -> io::Result<()> {
        write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n")?;
        loop {
            stream.write_all(&[0; 1 << 16])?;
        }
    }
    let found = answering("1m", |stream| flood(stream, "200 OK"));
    assert_eq!(get(&found, usize::MAX), Err(Failure::Damaged));
    let absent = answering("1m", |stream| flood(stream, "404 Not Found"));
    assert_eq!(get(&absent, usize::MAX), Err(Failure::Damaged));
}

#[test]
fn an_answer_need_not_state_its_length() {
    let server = answering("1m", |stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
        stream.write_all(&[&5_u64.to_le_bytes(), &b"value"[..]].concat())
    });
    assert_eq!(get(&server, LIMIT), Ok(Some(b"value".to_vec())));
}

#[test]
fn a_trickle_does_not_keep_a_read_alive() {
    let server = answering("100ms", |stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
        loop {
            stream.write_all(b"x")?;
            thread::park_timeout(Duration::from_millis(10));
        }
    });
    assert!(get(&server, LIMIT).unwrap_err().is_timeout());
    assert_eq!(get(&server, LIMIT), Err(Failure::Suspended));
}

#[test]
fn a_redirect_is_not_followed() {
    let server = answering("1m", |stream| {
        stream.write_all(b"HTTP/1.1 302 Found\r\nlocation: /other\r\nconnection: close\r\n\r\n")
    });
    assert_eq!(get(&server, LIMIT), Err(Failure::Status(302)));
}

#[test]
fn a_server_that_is_back_is_found_after_its_pause() {
    let folder = tempfile::tempdir().unwrap();
    let server = in_folder(folder.path(), "/mount|read-only");
    assert!(matches!(get(&server, LIMIT), Err(Failure::Unreachable(_))));
    fs::create_dir(folder.path().join("mount")).unwrap();
    assert_eq!(get(&server, LIMIT), Err(Failure::Suspended));
    server.health.end_pause();
    let began = Instant::now();
    while server.is_suspended() {
        assert!(began.elapsed() < Duration::from_secs(120));
        thread::yield_now();
    }
    assert_eq!(get(&server, LIMIT), Ok(None));
}
