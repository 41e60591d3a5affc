# What --help says of the keys that many configs have. It is no config itself.
seed: draws the reservoir's weights
device: cpu, cuda, or auto for a GPU where the job gains from one
kind: the task that runs; the groups above choose it
data.test: held-out data, only for the report
data.valid_fraction: the share of the training data that is held out to score on
size: units of the reservoir; more can learn more, and cost more
spectral_radius: how strongly the state feeds itself; nearer 1 remembers longer
leak_rate: how far a unit moves in a step, up to 1; lower is slower and smoother
leak_spread: the fastest unit's leak over the slowest's
input_scaling: how hard the inputs drive the units; higher is less linear
input_offset: added to every input
bias_scaling: the size of the units' random biases
feedback_scaling: how hard the last output drives the units
noise: the standard deviation of noise within the units
activation: of the units; tanh, sigmoid, relu or identity
output_activation: identity, tanh or sigmoid
topology: how the units are linked; diagonals is the fastest
recurrent_density: the share of links between units that exist
input_density: the share of input weights that are not zero
feedback_density: the share of feedback weights that are not zero
recurrent_range: what the links are drawn from, before scaling
input_range: what the input weights are drawn from
feedback_range: what the feedback weights are drawn from
input_to_readout: whether the readout also sees the inputs
alpha: the ridge penalty; higher fits less closely, and overfits less
washout: first steps of a sequence that are not learned
dtype: float32 or float64
logger: as in a lightning.Trainer
enable_checkpointing: as in a lightning.Trainer
enable_progress_bar: as in a lightning.Trainer
enable_model_summary: as in a lightning.Trainer
log_every_n_steps: as in a lightning.Trainer
