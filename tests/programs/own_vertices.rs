//! A file that misuses Tilery's own vertices is refused, though its checksum is right.

use serde_json::{Value, json};

use super::damage::{assembled, load, parts};
use super::*;

struct Saved {
    description: Value,
    elements: Vec<u8>,
}

fn matrix() -> Array2<f32> {
    Array::from_shape_fn((6, 6), |(i, j)| ((i * j) % 7 + i + j) as f32)
}

impl Saved {
    fn new(function: impl Fn(&GlobalArray) -> Result<Vec<GlobalArray>>) -> Result<Self> {
        // Nearly free syncs spread even this little work over the tiles.
        let device = Device::new(Spec::from_toml("tiles = 4\nsync_cycles = 1\nlaunch_cycles = 1")?);
        let file = tempfile::NamedTempFile::new().unwrap();
        device.compile(|_, a: &HostArray| function(&a.array()), matrix())?.save(&file)?;
        let bytes = std::fs::read(&file).unwrap();
        let (description, elements) = parts(&bytes);
        Ok(Self {
            description: serde_json::from_slice(description).unwrap(),
            elements: elements.to_vec(),
        })
    }

    fn scatter(reduction: ScatterReduction) -> Result<Self> {
        Self::new(|a| {
            let options = Scatter::new(reduction).axis(0).initial(&a.slice(s![..3, ..])?);
            let index = [0, 2, 2, 1, 0, 2];
            let result = scatter_reduce(a, index, &options)?;
            let (d_src, d_initial) = scatter_reduce_backward(&result, a, index, &options)?;
            Ok([result, d_src].into_iter().chain(d_initial).collect())
        })
    }

    fn linalg() -> Result<Self> {
        Self::new(|a| Ok(vec![linalg::qr(a)?.0, linalg::hessenberg(a)?.0, linalg::eigh(a)?.0]))
    }

    /// A pointer to each node that runs a vertex, and the vertex.
    fn vertices(&self) -> Vec<(String, &Value)> {
        let mut found = Vec::new();
        for (graph, contents) in self.description["graphs"].as_array().unwrap().iter().enumerate() {
            for (node, contents) in contents["nodes"].as_array().unwrap().iter().enumerate() {
                let pointer = format!("/graphs/{graph}/nodes/{node}");
                found.extend(contents["does"].get("vertex").map(|vertex| (pointer, vertex)));
            }
        }
        found
    }

    /// Whether the changed file is refused as a file. If it isn't, it must run without a panic.
    fn is_refused(&self, node: &str, change: impl FnOnce(&mut Value)) -> bool {
        let mut description = self.description.clone();
        change(description.pointer_mut(node).unwrap());
        let changed = description.pointer(node).unwrap();
        let file = assembled(&serde_json::to_vec(&description).unwrap(), &self.elements);
        match load(&file, &Loader::new()) {
            Ok(program) => {
                let failure = program.run(matrix()).err();
                assert!(
                    failure.as_ref().is_none_or(|it| it.kind() != ErrorKind::Vertex),
                    "{changed}: {failure:?}"
                );
                false
            }
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::File, "{changed}: {error}");
                assert!(!error.message().contains("panicked"), "{changed}: {error}");
                true
            }
        }
    }
}

/// Swaps each vertex for each of `others`, and gives the names of the swaps that still load.
fn swaps_that_load(saved: &Saved, others: &[&Value]) -> Vec<[String; 2]> {
    let mut loading = Vec::new();
    for (node, own) in saved.vertices() {
        for other in others.iter().filter(|other| other["name"] != own["name"]) {
            let swap = |node: &mut Value| {
                for key in ["name", "params"] {
                    node["does"]["vertex"][key] = other[key].clone();
                }
            };
            if !saved.is_refused(&node, swap) {
                loading.push([own, other].map(|it| it["name"].as_str().unwrap().to_owned()));
            }
        }
    }
    loading
}

fn one_of_each(programs: &[Saved]) -> Vec<&Value> {
    let mut all: Vec<_> =
        programs.iter().flat_map(Saved::vertices).map(|(_, vertex)| vertex).collect();
    all.sort_by_key(|vertex| vertex["name"].as_str());
    all.dedup_by_key(|vertex| vertex["name"].as_str());
    all
}

#[test]
fn no_vertex_of_scatter_can_stand_in_for_another() -> Result<()> {
    use ScatterReduction::*;
    let programs = [Saved::scatter(Sum)?, Saved::scatter(Mul)?, Saved::scatter(Mean)?];
    for saved in &programs[..2] {
        assert_eq!(swaps_that_load(saved, &one_of_each(&programs)), [[""; 2]; 0]);
    }
    Ok(())
}

#[test]
fn a_vertex_of_linear_algebra_stands_in_only_for_one_with_the_same_operands() -> Result<()> {
    let programs = [Saved::linalg()?];
    for mut pair in swaps_that_load(&programs[0], &one_of_each(&programs)) {
        pair.sort();
        assert_eq!(pair, ["jacobi.measure", "jacobi.rotation"]);
    }
    Ok(())
}

#[test]
fn other_parameters_and_operands_never_cause_a_panic() -> Result<()> {
    for saved in [Saved::scatter(ScatterReduction::Max)?, Saved::linalg()?] {
        let mut vertices = saved.vertices();
        vertices.sort_by_key(|(_, vertex)| vertex["name"].as_str());
        vertices.dedup_by_key(|(_, vertex)| vertex["name"].as_str());
        for (node, vertex) in vertices {
            for name in vertex["params"].as_object().unwrap().keys() {
                let with = |value: i64| {
                    saved.is_refused(&node, |it| {
                        it["does"]["vertex"]["params"][name] = json!({ "int": value })
                    })
                };
                let refused = [0, 1, 3, 1 << 47, -1, i64::MAX].map(with);
                assert_eq!(refused[4..], [true; 2], "{name} of {vertex}");
            }
            assert!(
                saved.is_refused(&node, |it| it["does"]["vertex"]["params"]["x"] =
                    json!({ "int": 1 }))
            );

            let operands =
                saved.description.pointer(&node).unwrap()["operands"].as_array().unwrap();
            for (position, id) in operands.iter().map(|id| id.as_u64().unwrap()).enumerate() {
                for other in id.saturating_sub(4)..id {
                    saved.is_refused(&node, |it| it["operands"][position] = other.into());
                }
                assert!(saved.is_refused(&node, |it| _ =
                    it["operands"].as_array_mut().unwrap().remove(position)));
            }
        }
    }
    Ok(())
}
