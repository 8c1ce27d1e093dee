# accelerate launch --config_file accelerate_configs/one_gpu.yaml -m hf_reprlearn train RECIPE ...
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_machines: 1
num_processes: 1
mixed_precision: "no"  # give the recipe --bf16 or --fp16 instead, so that the run records it
use_cpu: false
