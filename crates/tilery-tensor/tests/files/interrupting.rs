//! An interrupt stops reading and writing, and leaves the old file in place.

use std::sync::Arc;

use tilery_tensor::{ErrorKind, Interrupt, Tensor, error, save_tensors, with_interrupt};

#[test]
fn an_interrupt_is_no_fault_of_the_file() {
    let interrupt: Interrupt = Arc::new(|| Err(error!(Interrupted, "enough")));
    let folder = tempfile::tempdir().unwrap();
    for (earlier, name) in ["x.npy", "x.npz", "x.safetensors"].into_iter().enumerate() {
        let path = folder.path().join(name);
        save_tensors(&path, [("x", [1u8, 2])]).unwrap();
        with_interrupt(Some(&interrupt), || {
            assert_eq!(Tensor::load(&path).unwrap_err().kind(), ErrorKind::Interrupted);
            let error = save_tensors(&path, [("x", vec![0u8; 1 << 20])]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Interrupted);
        });
        assert_eq!(Tensor::load(&path).unwrap().as_bytes(), [1, 2]);
        assert_eq!(folder.path().read_dir().unwrap().count(), earlier + 1);
    }
}
