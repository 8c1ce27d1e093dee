# accelerate launch --config_file accelerate_configs/several_gpus.yaml --num_processes GPUS -m hf_reprlearn train RECIPE ...
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
mixed_precision: "no"  # give the recipe --bf16 or --fp16 instead, so that the run records it
use_cpu: false
