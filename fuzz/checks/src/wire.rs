//! Frames on the socket. The first byte of an input says which message the rest is read as, and
//! whether it is given a true length and version first.

use recut_protocol::{Answer, Options, Report, Request, Step, VERSION, frame};
use recut_settings::{Ahead, Remotes};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn check(input: &[u8]) {
    let Some((&kind, bytes)) = input.split_first() else {
        return;
    };
    let header = [bytes.len() as u32 + 4, VERSION].map(u32::to_le_bytes);
    let stream = match kind & 0x80 {
        0 => [header.as_flattened(), bytes].concat(),
        _ => bytes.to_vec(),
    };
    match kind % 8 {
        0 => drop(read::<(Request, Options, Ahead, Remotes)>(&stream)),
        1 => use_request(read(&stream)),
        2 => drop(read::<Step>(&stream)),
        3 => drop(read::<Report>(&stream)),
        4 => drop(read::<Answer>(&stream)),
        5 => drop(read::<Remotes>(&stream)),
        6 => drop(read::<(Options, Ahead)>(&stream)),
        // Mutations of a command reach more calls than those of their encoding.
        _ => {
            let call = crate::command_line::call(bytes).map(Box::new);
            let Some(call) = call else { return };
            let request = Request::Compile {
                call,
                may_be_stored: true,
            };
            let mut sent = written(&request);
            assert_eq!(written(&read::<Request>(&sent).unwrap()), sent);
            if let [.., at, flipped] = *bytes {
                let at = usize::from(at) * sent.len() / 256;
                sent[at.max(8)] ^= flipped;
                use_request(read(&sent));
            }
        }
    }
}

fn use_request(request: Option<Request>) {
    if let Some(Request::Compile { call, .. }) = request {
        crate::command_line::use_call(&call);
    }
}

fn written(message: &impl Serialize) -> Vec<u8> {
    let mut stream = Vec::new();
    frame::write(&mut stream, message).unwrap();
    stream
}

/// What is read can be sent on, as the same message, and no part of it is a message.
fn read<T: Serialize + DeserializeOwned>(stream: &[u8]) -> Option<T> {
    let message: T = frame::read(stream).ok()??;
    let sent = written(&message);
    assert_eq!(
        written(&frame::read::<T>(&sent[..]).unwrap().unwrap()),
        sent
    );
    assert!(frame::read::<T>(&sent[..sent.len() - 1]).is_err());
    Some(message)
}
