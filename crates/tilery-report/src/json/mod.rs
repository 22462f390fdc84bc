//! A profile as JSON that loads back.

mod read;
pub(super) mod v1;
mod write;

use serde::Deserialize;
use serde_json::Value;
use tilery_machine::Profile;
use tilery_tensor::{ErrorKind, Result, check_host_memory, ensure, error};
pub(super) use write::document;

const REMEDY: &str = "use a file that a profile's save wrote, with a name that ends in .json";

/// What every version starts with.
#[derive(Deserialize)]
struct Header {
    #[serde(default)]
    format: Value,
    #[serde(default)]
    version: Value,
}

pub(super) fn text(data: &impl serde::Serialize) -> String {
    serde_json::to_string(data).expect("the data has only text for keys")
}

pub(super) fn parse(json: &[u8]) -> Result<Profile> {
    // The parser aborts without memory, and a number takes several times the room of its digits.
    check_host_memory(json.len().saturating_mul(8))?;
    let Header { format, version } = serde_json::from_slice(json)
        .map_err(|cause| error!(File, "it isn't a profile in JSON: {cause}"; "{REMEDY}"))?;
    ensure!(format == v1::FORMAT, File, "its `format` is not {:?}", v1::FORMAT; "{REMEDY}");
    ensure!(version == v1::VERSION, File,
        "its `version` is {version}, and this Tilery reads version {}", v1::VERSION; "upgrade Tilery");
    let document = serde_json::from_slice(json).map_err(|cause| error!(File, "{cause}"));
    document.and_then(read::profile).map_err(|error| match error.kind() {
        ErrorKind::HostMemory => error,
        _ => error.with_remedy("save the profile again"),
    })
}
