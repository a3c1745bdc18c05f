jobs:
  - pmc: [SQ_WAVES, FETCH_SIZE]
    kernel_include_regex: "gemm.*"
    kernel_iteration_range: ["[1-2]", "[5]"]
  - hip_trace: true
  - pmc_groups:
      - [WRITE_SIZE]
      - - TCC_HIT[3]
    pmc_group_interval: 2
