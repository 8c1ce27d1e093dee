# On every machine, each with its own rank from 0:
#
#   accelerate launch --config_file accelerate_configs/several_nodes.yaml --machine_rank RANK \
#       --main_process_ip FIRST_MACHINE --num_processes GPUS_IN_ALL -m hf_reprlearn train RECIPE ...
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 2
main_process_port: 29500
rdzv_backend: static
same_network: true
mixed_precision: "no"  # give the recipe --bf16 or --fp16 instead, so that the run records it
use_cpu: false
