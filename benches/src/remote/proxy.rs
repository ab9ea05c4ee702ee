//! A distant server, made of a near one. Bytes are held back; connecting and bandwidth are free.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// Returns the address to use in place of `server`, until this process ends.
pub fn start(server: String, round_trip: Duration) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    let join = move |near: TcpStream| {
        let far = TcpStream::connect(&server)?;
        relay(near.try_clone()?, far.try_clone()?, round_trip / 2)?;
        relay(far, near, round_trip / 2)
    };
    thread::spawn(move || {
        for near in listener.incoming() {
            if let Err(error) = near.and_then(&join) {
                eprintln!("warning: the proxy lost a connection: {error}");
            }
        }
    });
    Ok(address)
}

fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 18];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        let _ = receiver.iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        let _ = to.shutdown(Shutdown::Write);
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echo_takes_at_least_the_round_trip() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let round_trip = Duration::from_millis(20);
        let address = start(server.local_addr().unwrap().to_string(), round_trip).unwrap();
        let mut near = TcpStream::connect(address).unwrap();
        let far = server.accept().unwrap().0;
        thread::spawn(move || io::copy(&mut &far, &mut &far));
        let (began, mut echo) = (Instant::now(), [0; 5]);
        near.write_all(b"hello").unwrap();
        near.read_exact(&mut echo).unwrap();
        assert_eq!(&echo, b"hello");
        assert!(began.elapsed() >= round_trip);
    }
}
