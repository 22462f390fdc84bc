use tilery::prelude::*;
fn spec() -> Result<Spec> { todo!() }
fn arguments(device: &Device) -> Result<Vec<GlobalArray>> { todo!() }
fn program(device: &Device, arguments: &[GlobalArray]) -> Result<Vec<GlobalArray>> { todo!() }
