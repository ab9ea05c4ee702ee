//! HTTP: the plain cache server, and the connections that the clouds use too.

use std::fs;

use http::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue};
use http::{Request, Response, StatusCode};
use opendal::raw::oio::ReadStream;
use opendal::{Buffer, HttpBody, HttpTransport, HttpTransporter, Operator, services};
use opendal_http_transport_reqwest::ReqwestTransport;
use recut_settings::{Remote, Service};
use reqwest::{Certificate, Client, NoProxy, Proxy, redirect};

use crate::Failure;
use crate::engine::Progress;
use crate::pieces::LARGEST_STORED;

pub(crate) fn operator(setting: &Remote) -> Result<Operator, Failure> {
    let text = |name| setting.value(name).unwrap_or_default();
    let builder = services::Webdav::default()
        .endpoint(&setting.url())
        .username(text("user"))
        .password(text("password"))
        .token(text("bearer-token"))
        .disable_create_dir(true);
    Ok(Operator::new(builder)?)
}

pub(crate) fn transport(setting: &Remote, progress: Progress) -> Result<HttpTransporter, Failure> {
    // A redirect could take a header with credentials to any host.
    let mut client = Client::builder()
        .redirect(redirect::Policy::none())
        .default_headers(headers(setting).ok_or(Failure::Unusable("a `header` is invalid"))?)
        .no_proxy();
    let either = |name: &str| {
        let upper = name.to_ascii_uppercase();
        setting.variable(name).or(setting.variable(&upper))
    };
    if let Some(url) = either("https_proxy") {
        let proxy = Proxy::https(url).or(Err(Failure::Unusable("https_proxy is invalid")))?;
        client = client.proxy(proxy.no_proxy(either("no_proxy").and_then(NoProxy::from_string)));
    }
    if setting.service == Service::Http && setting.scheme == "http" {
        // Plain HTTP needs no root certificates, and loading the system's takes longer than a first
        // request.
        client = client.tls_certs_only([]);
    } else if let Some(path) = setting.variable("SSL_CERT_FILE") {
        let roots = fs::read(path).ok();
        let roots = roots.and_then(|bundle| Certificate::from_pem_bundle(&bundle).ok());
        client =
            client.tls_certs_only(roots.ok_or(Failure::Unusable("SSL_CERT_FILE is unreadable"))?);
    }
    let client = client.build();
    let client = client.or(Err(Failure::Unusable("no root certificates were found")))?;
    let inner = ReqwestTransport::new(client);
    Ok(HttpTransporter::new(Bounded { inner, progress }))
}

fn headers(setting: &Remote) -> Option<HeaderMap> {
    let header = |text: &str| {
        let (name, value) = text.split_once('=')?;
        let mut value = HeaderValue::from_str(value).ok()?;
        value.set_sensitive(true);
        Some((name.parse::<HeaderName>().ok()?, value))
    };
    // For a cloud, this client also asks other servers for credentials.
    let given = setting.values("header");
    given
        .filter(|_| setting.service == Service::Http)
        .map(header)
        .collect()
}

/// A transport that limits the size of responses. OpenDAL would read the body of an error, or of an
/// answer to a write, to any length.
struct Bounded {
    inner: ReqwestTransport,
    progress: Progress,
}

impl HttpTransport for Bounded {
    async fn fetch(&self, request: Request<Buffer>) -> opendal::Result<Response<HttpBody>> {
        let response = self.inner.fetch(request).await?;
        match response.status() {
            status if status.is_success() => {}
            // These mean different things to different services, so OpenDAL interprets them.
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => {}
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                return Err(Failure::Denied.wrapped());
            }
            status => return Err(Failure::Status(status.as_u16()).wrapped()),
        }
        let (mut head, mut body) = response.into_parts();
        let mut whole = Vec::new();
        loop {
            let buffer = body.read().await?;
            if buffer.is_empty() {
                break;
            } else if whole.len() + buffer.len() > LARGEST_STORED {
                return Err(Failure::Damaged.wrapped());
            }
            buffer.for_each(|bytes| whole.extend_from_slice(&bytes));
            self.progress.note();
        }
        // OpenDAL requires a `Content-Length`, which is missing if a proxy sends the body in
        // chunks.
        let length = head.headers.entry(CONTENT_LENGTH);
        length.or_insert(whole.len().into());
        let body = HttpBody::new(futures::stream::iter([Ok(whole.into())]), None);
        Ok(Response::from_parts(head, body))
    }
}
