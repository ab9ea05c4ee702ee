//! S3, Google Cloud Storage and Azure Blob Storage.

use opendal::{Operator, services};
use recut_settings::Remote;
use reqsign_aws_v4::{Credential, DefaultCredentialProvider};
use reqsign_core::{Context, ProvideCredential, ProvideCredentialChain, StaticEnv};

use crate::Failure;

const DEFAULT_REGION: &str = "us-east-1";

pub(crate) fn s3(setting: &Remote) -> Result<Operator, Failure> {
    let given = |name, variables: [&str; 2]| {
        let variable = || variables.iter().find_map(|it| setting.variable(it));
        setting.value(name).or_else(variable)
    };
    let region = given("region", ["AWS_REGION", "AWS_DEFAULT_REGION"]);
    let endpoint = given("endpoint", ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
    let credentials = ProvideCredentialChain::new().push(CallersCredentials(setting.clone()));
    let mut builder = services::S3::default()
        .bucket(&setting.host)
        .root(&setting.path)
        .region(region.unwrap_or(DEFAULT_REGION))
        .endpoint(endpoint.unwrap_or_default())
        .disable_config_load()
        .credential_provider_chain(credentials);
    if setting.is_on("anonymous") {
        builder = builder.skip_signature();
    }
    if setting.is_on("virtual-host") {
        builder = builder.enable_virtual_host_style();
    }
    builder = match (setting.value("kms-key"), setting.value("encryption")) {
        (Some(key), _) => builder.server_side_encryption_with_customer_managed_kms_key(key),
        (_, Some("kms")) => builder.server_side_encryption_with_aws_managed_kms_key(),
        (_, Some(_)) => builder.server_side_encryption_with_s3_key(),
        (None, None) => builder,
    };
    Ok(Operator::new(builder)?)
}

/// AWS's usual search, in the caller's variables and not the daemon's.
#[derive(Debug)]
struct CallersCredentials(Remote);

impl ProvideCredential for CallersCredentials {
    type Credential = Credential;

    async fn provide_credential(
        &self,
        context: &Context,
    ) -> reqsign_core::Result<Option<Credential>> {
        let setting = &self.0;
        let context = context.clone().with_env(StaticEnv {
            home_dir: setting.variable("HOME").map(Into::into),
            envs: setting.variables.iter().cloned().collect(),
        });
        let mut search = DefaultCredentialProvider::builder().no_process();
        let is_off = |switch: &str| switch.eq_ignore_ascii_case("true");
        if setting
            .variable("AWS_EC2_METADATA_DISABLED")
            .is_some_and(is_off)
        {
            search = search.no_imds();
        }
        search.build().provide_credential(&context).await
    }
}

#[cfg(feature = "gcs")]
pub(crate) fn gcs(setting: &Remote) -> Result<Operator, Failure> {
    let text = |name| setting.value(name).unwrap_or_default();
    let usual = setting.variable("GOOGLE_APPLICATION_CREDENTIALS");
    let mut builder = services::Gcs::default()
        .bucket(&setting.host)
        .root(&setting.path)
        .endpoint(text("endpoint"))
        .service_account(text("service-account"));
    if let Some(path) = setting.value("key-file").or(usual) {
        builder = builder.credential_path(path).disable_vm_metadata();
    }
    if let Some(token) = setting.value("bearer-token") {
        builder = builder.token(token.to_owned()).disable_vm_metadata();
    }
    if setting.is_on("anonymous") {
        builder = builder.skip_signature().disable_vm_metadata();
    }
    Ok(Operator::new(builder.disable_config_load())?)
}

#[cfg(not(feature = "gcs"))]
pub(crate) fn gcs(_: &Remote) -> Result<Operator, Failure> {
    Err(Failure::Unusable(
        "recutd was built without the feature `gcs`",
    ))
}

#[cfg(feature = "azure")]
pub(crate) fn azure(setting: &Remote) -> Result<Operator, Failure> {
    let mut builder = match setting.value("connection-string") {
        Some(text) => services::Azblob::from_connection_string(text)?,
        None => services::Azblob::default(),
    };
    if let Some(account) = setting.value("account") {
        let usual = format!("https://{account}.blob.core.windows.net");
        builder = builder.account_name(account).endpoint(&usual);
    }
    if let Some(endpoint) = setting.value("endpoint") {
        builder = builder.endpoint(endpoint);
    }
    if setting.is_on("anonymous") {
        builder = builder.skip_signature();
    }
    Ok(Operator::new(
        builder.container(&setting.host).root(&setting.path),
    )?)
}

#[cfg(not(feature = "azure"))]
pub(crate) fn azure(_: &Remote) -> Result<Operator, Failure> {
    Err(Failure::Unusable(
        "recutd was built without the feature `azure`",
    ))
}
