//! What is saved loads again, and a failed save leaves nothing behind.

use std::fs;
use std::io::{self, Write};

use tilery_tensor::{
    DType, ErrorKind, IntoTensor, Tensor, TensorType, load_tensors, save_tensors, write_whole,
};

#[test]
fn every_dtype_and_shape_survives_every_format() {
    let folder = tempfile::tempdir().unwrap();
    for &dtype in DType::ALL {
        for shape in [&[][..], &[0], &[5], &[2, 3, 4]] {
            let ty = TensorType::new(dtype, shape).unwrap();
            let bytes: Vec<u8> = (0..ty.nbytes()).map(|i| (i * 37 % 256) as u8).collect();
            let tensor = Tensor::from_bytes(ty, &bytes).unwrap();
            for name in ["x.npy", "x.NPZ", "x.SafeTensors"] {
                let path = folder.path().join(name);
                tensor.save(&path).unwrap();
                assert_eq!(Tensor::load(&path).unwrap(), tensor, "{name}");
            }
        }
    }
}

#[test]
fn names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let names =
        ["z", "a/b", "x:0", "..", "a../b", "a.npy", "", "dir/", "back\\slash", "\"größe\"\n"];
    let named = names.map(|name| (name.to_owned(), name.len() as u64));
    let expected = named.clone().map(|(name, value)| (name, value.into_tensor().unwrap()));
    for file in ["x.npz", "x.safetensors"] {
        let path = folder.path().join(file);
        save_tensors(&path, named.clone()).unwrap();
        assert_eq!(load_tensors(&path).unwrap(), expected);
        save_tensors(&path, [("none", 0); 0]).unwrap();
        assert_eq!(load_tensors(&path).unwrap(), []);
    }
}

#[test]
fn a_name_that_leads_out_of_an_archive_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["../../up", "/up", "a/../../up", "..\\up", "\\up", "C:\\up", "c:/up", "//host/up"]
    {
        let error = save_tensors(folder.path().join("x.npz"), [(name, 1)]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::File);
        assert!(error.message().contains(&format!("{name:?} is a path")), "{error}");
        assert!(!folder.path().join("x.npz").exists());

        let path = folder.path().join("x.safetensors");
        save_tensors(&path, [(name, 1)]).unwrap();
        assert_eq!(load_tensors(&path).unwrap()[0].0, name);
    }
}

#[test]
fn what_a_format_cannot_hold_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let long = "n".repeat(70_000);
    let cases: [(&str, &[&str], &str); 7] = [
        ("x.csv", &["a"], "extension"),
        ("x.npy", &["a", "b"], "holds one tensor, not 2"),
        ("x.npz", &["a", "a"], r#"two tensors are named "a""#),
        ("x.npz", &[&long], "70000 bytes"),
        ("x.npz", &["a\0b"], "can't hold the name"),
        ("x.safetensors", &["__metadata__"], "reserved"),
        ("absent/x.npy", &["a"], "create its folder"),
    ];
    for (file, names, cause) in cases {
        let named = names.iter().map(|&name| (name, 1));
        let error = save_tensors(folder.path().join(file), named).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::File);
        assert!(error.message().contains(file) && error.to_string().contains(cause), "{error}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_failed_write_leaves_the_old_file_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    fs::write(&path, "old").unwrap();
    let outcome = write_whole(&path, |file| {
        file.write_all(&[0; 100_000])?;
        Err(io::ErrorKind::StorageFull.into())
    });
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::File);
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn replacing_a_file_keeps_its_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let (target, link) = (folder.path().join("target"), folder.path().join("link"));
    fs::write(&target, "old").unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();
    write_whole(&link, |file| file.write_all(b"new")).unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(&target).unwrap(), "new");
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
}
