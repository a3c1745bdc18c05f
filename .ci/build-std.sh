# Builds that recompile the standard library (-Zbuild-std). Source it after lib.sh.
# They need the compiler's own rust-src, which conda-forge does not have for Rust 1.100, so they use an older compiler.

BUILD_STD_RUST_VERSION=1.96
BUILD_STD_RUST=$PARTS/rust-$BUILD_STD_RUST_VERSION

# The library features that are unstable in that compiler and stable in Rust 1.100, by the crate that defines them.
# If the older compiler reports E0658, add the feature that it names.
CORE_FEATURES=(
  atomic_from_mut bool_to_result drop_guard float_algebraic int_format_into int_lowest_highest_one
  isolate_most_least_significant_one layout_for_ptr mem_conjure_zst never_type new_range_api_legacy
  nonzero_from_str_radix result_option_map_or_default strip_circumfix substr_range trim_prefix_suffix uint_bit_width
  unsafe_cell_access
)
ALLOC_FEATURES=(
  box_as_ptr box_take box_vec_non_null str_from_utf16_endian string_from_utf8_lossy_owned vec_deque_truncate_front
  vec_from_fn
)
STD_FEATURES=(fs_set_times local_key_cell_update path_is_empty)

install_build_std_rust() {
  conda_install "rust-$BUILD_STD_RUST_VERSION" --no-deps \
    {rust,rust-src,rust-std-x86_64-unknown-linux-gnu}="$BUILD_STD_RUST_VERSION"
}

# run_build_std_cargo STANDARD_CRATES PACKAGES SUBCOMMAND ARGUMENT...: runs the older cargo with
# -Zbuild-std=STANDARD_CRATES (core, core,alloc or std), and enables the features above in the space-separated PACKAGES.
run_build_std_cargo() (
  features=("${CORE_FEATURES[@]}")
  [ "$1" = core ] || features+=("${ALLOC_FEATURES[@]}")
  [ "$1" != std ] || features+=("${STD_FEATURES[@]}")
  attribute="feature($(IFS=, && echo "${features[*]}"))"

  # RUSTFLAGS would also apply to the standard library and to dependencies, which reject duplicate and unknown features.
  options=(-Zbuild-std="$1" -Zprofile-rustflags --ignore-rust-version)
  for package in $2; do
    options+=(--config "profile.dev.package.$package.rustflags = ['-Zcrate-attr=$attribute', '-Aunused_features']")
  done
  export PATH=$BUILD_STD_RUST/bin:$PATH RUSTC_BOOTSTRAP=1
  cargo "$3" "${options[@]}" "${@:4}"
)
