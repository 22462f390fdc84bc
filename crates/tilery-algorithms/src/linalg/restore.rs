//! The vertices of linear algebra, by name.

use std::marker::PhantomData;

use tilery_ir::{IntoMapping, Mapping};
use tilery_tensor::DType;

use super::grid::Locator;
use super::real::Real;
use super::{householder, jacobi};
use crate::SavedVertex;

pub(crate) const NAMES: [&str; 14] = [
    "householder.identity",
    "householder.measure",
    "householder.project_columns",
    "householder.project_rows",
    "householder.reflector",
    "householder.settle",
    "householder.update_columns",
    "householder.update_rows",
    "jacobi.insist",
    "jacobi.judge",
    "jacobi.measure",
    "jacobi.rotate",
    "jacobi.rotation",
    "jacobi.take_seats",
];

pub(crate) fn vertex(saved: &SavedVertex) -> Option<Mapping> {
    let vertex = match saved.operands.iter().chain(saved.results).next()?.dtype() {
        DType::F64 => in_type::<f64>(saved),
        _ => in_type::<f32>(saved),
    };
    vertex.filter(|_| match saved.name.split_once('.') {
        Some(("householder", step)) => suits_householder(step, saved),
        Some(("jacobi", step)) => suits_jacobi(step, saved),
        _ => false,
    })
}

fn suits_householder(step: &str, saved: &SavedVertex) -> bool {
    let (shapes, sizes) = (saved.shapes(), saved.sizes());
    match (step, &shapes[..]) {
        ("identity", []) => true,
        ("measure", _) => matches!(sizes[..], [_, 1]),
        ("reflector", _) => {
            matches!(sizes[..], [_, measures, 1] if saved.count("down").map(|down| 3 * down) == Some(measures))
        }
        // The others take a block of the matrix first.
        (_, &[&[width, height @ 1..=usize::MAX], ..]) => match step {
            "project_columns" => sizes[1..] == [height, 1],
            "project_rows" => sizes[1..] == [height],
            "update_columns" => sizes[1..] == [height, width, 1],
            "update_rows" => sizes[1..] == [height, height],
            "settle" => sizes[1..] == [width * height, height, 1, 1],
            _ => false,
        },
        _ => false,
    }
}

fn suits_jacobi(step: &str, saved: &SavedVertex) -> bool {
    let (sizes, seats) = (saved.sizes(), 2 * saved.shards());
    let dtypes: Vec<_> = saved.operands.iter().map(|ty| ty.dtype()).collect();
    match step {
        "insist" => sizes == [1, 1] && dtypes == [DType::Bool, DType::I32],
        "judge" => sizes == [2] && matches!(dtypes[0], DType::F32 | DType::F64),
        "measure" | "rotation" => sizes == [2 * seats],
        "rotate" => sizes == [2 * seats, 2 * seats, seats],
        "take_seats" => {
            saved.count("seats") == Some(seats)
                && matches!(saved.shapes()[..], [rows @ &[2, size], columns] if rows == columns && size <= seats)
        }
        _ => false,
    }
}

fn in_type<T: Real>(saved: &SavedVertex) -> Option<Mapping> {
    let place = || saved.divisor("down").map(|down| Locator { down });
    let vertex = match saved.name {
        "householder.identity" => {
            let block = [saved.count("width")?, saved.count("height")?];
            householder::identity::<T>(place()?, block, saved.count("columns")?)
        }
        "householder.measure" => householder::measure::<T>(place()?),
        "householder.project_columns" => householder::project_columns::<T>(place()?),
        "householder.project_rows" => householder::project_rows::<T>(),
        "householder.reflector" => householder::reflector::<T>(place()?),
        "householder.settle" => householder::settle::<T>(place()?),
        "householder.update_columns" => householder::update_columns::<T>(place()?),
        "householder.update_rows" => householder::update_rows::<T>(),
        "jacobi.insist" => return Some(jacobi::AssertConverged.into_mapping()),
        "jacobi.judge" => return Some(jacobi::IsConverged(PhantomData::<T>).into_mapping()),
        "jacobi.measure" => jacobi::measure::<T>(),
        "jacobi.rotate" => jacobi::rotate::<T>(),
        "jacobi.rotation" => jacobi::rotation::<T>(),
        "jacobi.take_seats" => jacobi::take_seats::<T>(saved.count("seats")?),
        _ => return None,
    };
    Some(vertex.into_mapping())
}
