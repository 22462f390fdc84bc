//! The vertices of linear algebra, by name.

use std::marker::PhantomData;

use tilery_ir::{IntoMapping, Mapping};
use tilery_tensor::DType;

use super::grid::Locator;
use super::real::Real;
use super::{householder, jacobi};
use crate::SavedVertex;

pub(crate) fn vertex(saved: &SavedVertex) -> Option<Mapping> {
    match saved.dtype? {
        DType::F64 => in_type::<f64>(saved),
        _ => in_type::<f32>(saved),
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
        "jacobi.insist" => return Some(jacobi::Insist.into_mapping()),
        "jacobi.judge" => return Some(jacobi::Judge(PhantomData::<T>).into_mapping()),
        "jacobi.measure" => jacobi::measure::<T>(),
        "jacobi.rotate" => jacobi::rotate::<T>(),
        "jacobi.rotation" => jacobi::rotation::<T>(),
        "jacobi.take_seats" => jacobi::take_seats::<T>(saved.count("seats")?),
        _ => return None,
    };
    Some(vertex.into_mapping())
}
