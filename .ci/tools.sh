# Installs what a script needs and does not find. Sourced from the repository's root.

target=${CARGO_TARGET_DIR:-$PWD/target}
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false

need_packages() {
  dpkg --status "$@" >/dev/null 2>&1 && return
  local sudo=
  [ "$(id -u)" = 0 ] || sudo=sudo
  # Stages run side by side, and apt fails if another instance holds its lock.
  flock /etc/apt $sudo env DEBIAN_FRONTEND=noninteractive \
    sh -c 'apt-get update -qq && apt-get install -qq --no-install-recommends "$@"' sh "$@" >&2
}

need_crate() {
  cargo install --list | grep -F "$1 v$2:" >/dev/null ||
    cargo install --quiet --locked --debug "$1" --version "$2"
}

# Sets `python` to an interpreter of 3.11 or later that can make virtual environments.
need_python() {
  local package
  python=python3
  for package in python3 python3.11; do
    $python -c 'import ensurepip, tomllib' 2>/dev/null && return
    need_packages $package-venv
    python=/usr/bin/$package
  done
}

need_gate_tools() {
  need_packages valgrind
  need_crate iai-callgrind-runner 0.16.1
  need_python
}

# Sets `JAVA_HOME` if the default Java is not one that Spark runs on.
need_java() {
  [[ $(java -version 2>&1) =~ version\ \"(17|21) ]] && return
  need_packages openjdk-17-jre-headless
  JAVA_HOME=/usr/lib/jvm/java-17-openjdk-$(dpkg --print-architecture)
  export JAVA_HOME
}

# Runs Cargo with Clippy as the compiler of the workspace's own crates, and warnings denied.
# `cargo clippy` would check every dependency, and `cargo test` would then compile it again.
cargo_with_clippy() {
  RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings cargo "$@"
}
