//! The spellings of a `.npy` header that NumPy reads.

use tilery_tensor::{DType, ErrorKind, IntoTensor};

use crate::bytes::*;

#[test]
fn any_python_spelling_of_the_dictionary_is_read() {
    let expected = [0u8, 1, 2, 3, 4, 5].into_tensor().unwrap().reshape([2, 3]).unwrap();
    for header in [
        "{'descr': '|u1', 'fortran_order': False, 'shape': (2L, 3L), }",
        "{u'descr': u'|u1', u'fortran_order': False, u'shape': (2, 3)}",
        r#"{"shape":(2,3,),"descr":"u1","fortran_order":False}"#,
        "{\n\t'descr' : '''B''', # (a comment)\n 'fortran_order': False,\r\n 'shape': ( +2, 0x3 )}",
    ] {
        let file = npy_with_header(1, header, expected.as_bytes());
        assert_eq!(load_all(&file).unwrap()[0].1, expected, "{header}");
    }
}

#[test]
fn a_dtype_may_lack_its_byte_order_or_be_a_letter_or_a_name() {
    for (code, expected) in [
        ("=f4", 1.5f32.into_tensor()),
        ("f4", 1.5f32.into_tensor()),
        ("<d", 1.5f64.into_tensor()),
        ("u1", 200u8.into_tensor()),
        ("?", true.into_tensor()),
        ("b", (-3i8).into_tensor()),
        ("int16", (-300i16).into_tensor()),
    ] {
        let expected = expected.unwrap();
        assert_eq!(load_all(&npy(code, "()", expected.as_bytes())).unwrap()[0].1, expected);
    }
    let big = &load_all(&npy(">d", "()", &1.5f64.to_be_bytes())).unwrap()[0].1;
    assert_eq!((big.dtype(), big.as_slice().unwrap()), (DType::F64, &[1.5][..]));
}

#[test]
fn a_damaged_dictionary_is_refused_with_its_fault() {
    for (header, fault) in [
        ("{'descr': 'u1', 'shape': (1,)}", "needs the keys"),
        ("{'descr': 'u1', 'fortran_order': 0, 'shape': (1,)}", "True or False"),
        ("{'descr': 'u1', 'fortran_order': False, 'shape': (1,), 'x': 1}", "the key \"x\""),
        ("{'descr': 'u1', 'fortran_order': False, 'shape': (1 1)}", "in place of ')'"),
        ("{'descr': 'u1', 'fortran_order': False, 'shape': (1,)} x", "its end"),
    ] {
        let error = load_all(&npy_with_header(1, header, &[0])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::File);
        assert!(error.message().contains(fault), "{error}");
    }
}

#[test]
fn a_large_column_major_array_is_reordered() {
    let (rows, columns) = (301, 500);
    let stored = (0..rows * columns).flat_map(u32::to_le_bytes).collect::<Vec<_>>();
    let file = npy_with_header(1, &header("<u4", "True", "(301, 500)"), &stored);
    let expected = (0..rows).flat_map(|row| (0..columns).map(move |column| column * rows + row));
    assert!(load_all(&file).unwrap()[0].1.as_slice::<u32>().unwrap().iter().copied().eq(expected));
}
