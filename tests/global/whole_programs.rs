//! Plans of whole programs, and meshes of chips.

use tilery::Planning;
use tilery::prelude::*;

use crate::placing::mixed;

#[test]
fn a_weight_is_loaded_with_its_program_and_the_plan_says_so() -> Result<()> {
    let [x, w] = [[48, 32], [32, 40]].map(|it| mixed(&it).into_dimensionality::<Ix2>().unwrap());
    let device = Device::new(Spec::mk2());
    let product = |device: &Device, x: &GlobalArray| x.matmul(&w.clone().into_global(device)?);
    let placed = shard(&device, x.clone(), None)?;

    let by_op = device.compile(product, &placed)?;
    let whole = device.compile_with(Planning::Program, product, &placed)?;
    assert_eq!(whole.run(&placed)?.to_tensor()?, x.dot(&w).into_tensor()?);
    assert_eq!([by_op.estimate()?.host_bytes(), whole.estimate()?.host_bytes()], [32 * 40 * 4, 0]);
    assert!(by_op.explain()?.contains("a constant is on the host"));
    assert!(whole.explain()?.contains("a weight is loaded just as the op wants it"));
    Ok(())
}

#[test]
fn a_split_over_chips_is_estimated_without_data() -> Result<()> {
    let device = Device::new(Spec::from_toml("chips = 4")?);
    let rows = Layout::new(&Mesh::of_chips([("data", 4)])?, [Some("data")])?;
    let link_bytes = |f: fn(&GlobalArray) -> Result<GlobalArray>| -> Result<u64> {
        let x = GlobalArray::placeholder(&device, DType::F32, [4096, 2048], &rows)?;
        Ok(device.compile(|_, x| f(x), x)?.estimate()?.link_bytes())
    };
    assert_eq!(link_bytes(|x| x.sum(1))?, 0);
    // Each of the four chips sends three quarters of its sums, and gets three quarters back.
    assert_eq!(link_bytes(|x| x.sum(0))?, 2 * 3 * 2048 * 4);
    Ok(())
}
