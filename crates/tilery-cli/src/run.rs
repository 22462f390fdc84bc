//! `tilery run`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tilery::{
    DType, Device, Profile, Report, Result, Tensor, TensorType, Tolerance, Tolerances,
    compare_outputs, save_tensors,
};
use tilery_ir::ValueType;
use tilery_programs::{Port, Portable};

use crate::compare::Compared;
use crate::model::{Interface, ModelArguments, Needs};
use crate::progress::Progress;
use crate::{Outcome, json, spare_the_inputs};

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    source: ModelArguments,
    /// Write the outputs to this .npz, .safetensors or .npy file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the run's report to this .html or .json file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Compare the outputs with the host mirror's
    #[arg(long)]
    check: bool,
    /// The check's bound on |device - mirror| [default: by dtype]
    #[arg(long, value_name = "BOUND", requires = "check")]
    atol: Option<f64>,
    /// Its bound on that over |mirror|; only exceeding both fails [default: by dtype]
    #[arg(long, value_name = "BOUND", requires = "check")]
    rtol: Option<f64>,
}

/// Runs the model on a device or a mirror.
type Work = Box<dyn Fn(&Device) -> Result<Vec<Tensor>>>;

pub(crate) struct Ran {
    model: Interface,
    profile: Profile,
    check: Option<Compared>,
    written: Vec<String>,
}

impl Run {
    pub fn run(self, progress: &Progress) -> Result<Ran> {
        let written = self.output.iter().chain(&self.report);
        spare_the_inputs(&self.source.files(), written.clone(), "file")?;
        let (device, mut model, run) = self.prepare(progress)?;
        progress.step("Running");
        let (results, profile) = device.profile(|| self.source.doing("run", || run(&device)))?;
        // A run in stages is the first to know its outputs' shapes.
        for (port, result) in
            model.outputs.iter_mut().zip(&results).filter(|(it, data)| it.ty() != data.ty())
        {
            port.ty = ValueType::host(result.ty().clone());
        }
        let named = |data: Vec<Tensor>| -> Vec<_> {
            model.outputs.iter().map(|port| port.name.clone()).zip(data).collect()
        };
        let outputs = named(results);
        progress.step("Writing");
        self.output.iter().try_for_each(|path| save_tensors(path, outputs.clone()))?;
        self.report.iter().try_for_each(|path| profile.save(path))?;

        let mut check = None;
        if self.check {
            progress.step("Checking against the mirror");
            let expected = run(&Device::host(device.spec().clone()))?;
            let tolerances = outputs.iter().fold(Tolerances::from(Tolerance::EXACT), |all, it| {
                all.with(&it.0, self.tolerance(it.1.dtype()))
            });
            let compared = compare_outputs(outputs, named(expected), tolerances)?;
            check = Some(Compared::brief(compared.with_names("device", "mirror")));
        }
        let written = written.map(|path| path.display().to_string()).collect();
        Ok(Ran { model, profile, check, written })
    }

    /// An ONNX model is compiled anew for the mirror, which so shares no tile program with the device.
    fn prepare(&self, progress: &Progress) -> Result<(Device, Interface, Work)> {
        if self.source.is_saved() {
            let model = self.source.open(Needs::Data, progress)?;
            let (device, interface) = (model.program.device().clone(), model.interface());
            return Ok((
                device,
                interface,
                Box::new(move |it| model.program.on(it)?.run(&model.inputs)),
            ));
        }
        progress.step("Reading");
        let (model, device) = self.source.onnx()?;
        let given = self.source.inputs_of(&model)?;
        progress.step("Compiling");
        let port = |name: &str, ty: &TensorType| Port {
            name: name.into(),
            ty: ValueType::host(ty.clone()),
        };
        let (inputs, outputs) =
            match self.source.doing("compile", || model.program_to_run(&device, &given))? {
                Some(program) => {
                    let Portable { inputs, outputs, .. } = Portable::of(&program);
                    (inputs, outputs)
                }
                None => {
                    let unknown = TensorType::new(DType::Bool, [0])?;
                    let inputs = model
                        .input_names()
                        .into_iter()
                        .zip(&given)
                        .map(|(name, it)| port(name, it.ty()));
                    (
                        inputs.collect(),
                        model.output_names().into_iter().map(|it| port(it, &unknown)).collect(),
                    )
                }
            };
        let interface = Interface { spec: device.spec().clone(), inputs, outputs };
        Ok((device, interface, Box::new(move |it| model.run(it, &given))))
    }

    fn tolerance(&self, dtype: DType) -> Tolerance {
        let mut tolerance = Tolerance::for_reordered(dtype);
        tolerance.atol = self.atol.unwrap_or(tolerance.atol);
        tolerance.rtol = self.rtol.unwrap_or(tolerance.rtol);
        tolerance
    }
}

impl Outcome for Ran {
    fn text(&self) -> String {
        let mut parts = vec![self.model.text(), self.profile.summary()];
        parts.extend(self.check.iter().map(|it| format!("Against the mirror:\n{}", it.text())));
        parts.extend(
            (!self.written.is_empty()).then(|| format!("Wrote {}", self.written.join(" and "))),
        );
        parts.join("\n\n")
    }

    fn json(&self) -> Value {
        let mut fields = self.model.json();
        fields["totals"] = json::totals(&self.profile);
        fields["check"] = self.check.as_ref().map(Outcome::json).into();
        fields["written"] = json!(self.written);
        fields
    }

    fn passed(&self) -> bool {
        self.check.iter().all(Outcome::passed)
    }
}
