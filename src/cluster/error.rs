//! What a failed request means, and what to do about it.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use http::StatusCode;
use kube::core::Status;

use super::request::{Address, Request};
use crate::text::shorten;

/// Why a request did not succeed. Each text names the cause and the remedy, and holds no Secret's data.
#[derive(Debug)]
pub enum ApiError {
    /// The object changed since it was read. Observe again.
    Conflict,
    /// A conflict on a repeated write, so the change may be its own first try, whose answer was lost.
    Unconfirmed,
    /// The object does not exist.
    Gone,
    /// An admission webhook could not be called.
    Blocked(String),
    /// A list outlived its snapshot. Read it again.
    Expired(String),
    /// RBAC refused.
    Forbidden(String),
    /// The credentials were refused.
    Unauthorized(String),
    Invalid(String),
    /// The object would be too large to store.
    TooLarge(String),
    /// The answer is too large to read.
    Oversized,
    Transient {
        cause: String,
        retry_after: Duration,
    },
    Failed(String),
}

impl ApiError {
    pub fn is_race(&self) -> bool {
        matches!(self, Self::Conflict | Self::Unconfirmed | Self::Gone | Self::Expired(_))
    }

    /// Whether it may come of an identity or a right that has not yet spread.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Forbidden(_) | Self::Unauthorized(_))
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conflict | Self::Unconfirmed | Self::Gone => {
                f.write_str("something else keeps changing it. See its managedFields for what")
            }
            Self::Oversized => f.write_str("the server sent more than any Kubernetes object holds. Check its address"),
            Self::Blocked(text)
            | Self::Expired(text)
            | Self::Unauthorized(text)
            | Self::TooLarge(text)
            | Self::Forbidden(text)
            | Self::Invalid(text)
            | Self::Failed(text) => f.write_str(text),
            Self::Transient { cause, .. } => f.write_str(cause),
        }
    }
}

impl Error for ApiError {}

pub fn from_status(request: Request, at: Address, code: StatusCode, body: &[u8], retry_after: Duration) -> ApiError {
    let status = serde_json::from_slice::<Status>(body).ok().filter(Status::is_failure);
    let is_status = status.is_some();
    let Status { message, details, .. } = status.unwrap_or_default();
    let (kind, name) = details.map(|details| (details.kind, details.name)).unwrap_or_default();
    let says = |words: &str| message.contains(words);
    let quote = quote(&message, request, at);
    let namespace = at.namespace.unwrap_or_default();
    let action = format!("{} {at}", request.name());

    match code.as_u16() {
        _ if says("failed calling webhook") => ApiError::Blocked(blocked(at, &message, quote)),
        _ if says("denied the request") || says("denied request") => {
            ApiError::Failed(format!("{quote}. Exempt {at} from that webhook or policy"))
        }
        409 if is_status => ApiError::Conflict,
        410 if is_status => {
            ApiError::Expired(format!("cannot {action}: {code}: {quote}. Check the API server's health"))
        }
        404 if kind == "namespaces" => {
            ApiError::Failed(format!("the namespace {namespace} does not exist. Create it, or correct --namespace"))
        }
        404 if kind == at.resource.plural && name == at.name => ApiError::Gone,
        403 if says("being terminated") => ApiError::Failed(format!(
            "the namespace {namespace} is being deleted. Wait until it is gone and create it again"
        )),
        403 if says("exceeded quota") => ApiError::Failed(format!("{quote}. Raise that ResourceQuota")),
        403 if says(&format!("cannot {} resource \"{}\"", request.name(), at.resource.plural)) => {
            ApiError::Forbidden(forbidden(request, at, &message))
        }
        401 => ApiError::Unauthorized(format!(
            "the API server refused the credentials (401) when asked to {action}. Log in again, or check the token"
        )),
        _ if code == 413 || code != 403 && ["too large", "larger than max", "Too long"].into_iter().any(says) => {
            ApiError::TooLarge(format!(
                "{at} would be too large for the API server. Remove what it no longer needs; --overlap drops old CAs"
            ))
        }
        408 | 429 | 500.. => ApiError::Transient {
            cause: format!("the API server answers {code}{}. Check its health", prefixed(": ", quote)),
            retry_after,
        },
        422 => ApiError::Invalid(format!("the API server refused to {action}: {quote}")),
        _ if is_status && code != 404 => ApiError::Failed(format!("cannot {action}: {code}: {quote}")),
        _ => not_kubernetes(at, code.as_str()),
    }
}

fn prefixed(prefix: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{prefix}{text}") }
}

/// The server's own words. A webhook that turns down a Secret may echo it, so they end before
/// any PEM or long run of base64.
fn quote<'a>(message: &'a str, request: Request, at: Address) -> &'a str {
    let message = shorten(message, 600);
    if at.resource.plural != "secrets" || request == Request::Get {
        return message;
    }
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let encoded = message.as_bytes().windows(40).position(|run| run.iter().all(is_base64));
    shorten(message, encoded.into_iter().chain(message.find("-----")).min().unwrap_or(message.len()))
}

/// The text between the first quotes after `lead`.
fn quoted_after<'a>(message: &'a str, lead: &str) -> Option<&'a str> {
    message.split_once(lead)?.1.split('"').nth(1)
}

fn forbidden(request: Request, at: Address, message: &str) -> String {
    let who = quoted_after(message, "User ").unwrap_or("this user");
    let (verb, group, plural) = (request.name(), at.resource.group, at.resource.plural);
    let names =
        if matches!(verb, "create" | "list") { String::new() } else { format!(", resourceNames: [\"{}\"]", at.name) };
    let role = at.namespace.map_or("ClusterRole".into(), |namespace| format!("Role in the namespace {namespace}"));
    // What follows the stock sentence is an authorizer's own reason, such as a role that is missing.
    let scope = at.namespace.map_or("at the cluster scope: ".into(), |namespace| format!("\"{namespace}\": "));
    let reason =
        message.split_once(&scope).map(|(_, reason)| format!(" ({})", shorten(reason, 300))).unwrap_or_default();
    format!(
        "forbidden: {who} may not {verb} {at}{reason}. Add this rule to its {role}: \
         {{apiGroups: [\"{group}\"], resources: [\"{plural}\"]{names}, verbs: [\"{verb}\"]}}"
    )
}

fn blocked(at: Address, message: &str, quote: &str) -> String {
    let webhook = quoted_after(message, "failed calling webhook ").unwrap_or_default();
    let cure = match at.namespace {
        Some(namespace) => format!(
            "give it namespaceSelector: {{matchExpressions: [{{key: kubernetes.io/metadata.name, operator: NotIn, \
             values: [{namespace}]}}]}}"
        ),
        None => format!("take {} out of its rules", at.resource.plural),
    };
    format!(
        "blocked by the webhook \"{webhook}\", which cannot be called. Bring its server up, or {cure} with `kubectl \
         edit` on its webhook configuration, which no webhook can block. The API server said: {quote}"
    )
}

pub fn not_kubernetes(at: Address, what: &str) -> ApiError {
    ApiError::Failed(format!(
        "the answer about {at} is not one that a Kubernetes API server gives ({what}). Check the server's address \
         and any proxy"
    ))
}

pub fn unreachable(server: &str, cause: &str) -> ApiError {
    let cause =
        format!("cannot reach the API server at {server}: {cause}. Check its address, any proxy and any NetworkPolicy");
    ApiError::Transient { cause, retry_after: Duration::ZERO }
}

pub fn bad_credentials(error: &(dyn Error + 'static)) -> ApiError {
    // kube appends a failed credential plugin's whole output.
    let text = error.to_string();
    let cause = text.split(" Output {").next().unwrap_or_default();
    ApiError::Failed(format!("cannot use the kubeconfig's credentials: {cause}. Check that kubectl works with them"))
}

pub fn from_transport(server: &str, error: &kube::Error) -> ApiError {
    let causes = || std::iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source());
    let cause = causes().last().map(ToString::to_string).unwrap_or_default();
    if matches!(error, kube::Error::Auth(_)) || causes().any(|error| error.is::<kube::client::AuthError>()) {
        bad_credentials(error)
    } else if cause.contains("invalid peer certificate") {
        ApiError::Failed(format!(
            "cannot trust the API server at {server}: {cause}. Check certificate-authority and tls-server-name in \
             the kubeconfig"
        ))
    } else {
        unreachable(server, &cause)
    }
}
