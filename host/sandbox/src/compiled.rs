//! The native code of plugins that are compiled on demand, kept by the digest of their content.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use hostctl_engine::Layout;
use hostctl_store::Cache;
use hostctl_store::PluginDirectory;
use hostctl_system::processes::Child;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, setrlimit};
use wasmtime::component::Component;
use wasmtime::{Engine, Result, ensure};

use crate::{Sandbox, SandboxError};

/// How long unused native code is kept. Each build of a plugin in Python leaves tens of megabytes.
const KEPT_UNUSED: Duration = Duration::from_hours(30 * 24);
/// The time that compiling may take. CPython needs about a tenth of this and of the next two
/// limits.
const COMPILER_TIME: Duration = Duration::from_mins(5);
const COMPILER_MEMORY: u64 = 4 << 30;
const MAX_NATIVE_CODE: usize = 512 << 20;

/// A program that calls [`precompile`], so that a hostile plugin cannot exhaust this process.
pub struct Compiler {
    program: PathBuf,
    command: &'static str,
    lock: Mutex<()>,
}

impl Compiler {
    /// A compiler that is run as `PROGRAM COMMAND IS_GUARDED`, from stdin to stdout.
    pub fn new(program: PathBuf, command: &'static str) -> Compiler {
        Compiler { program, command, lock: Mutex::default() }
    }

    fn run(&self, layout: Layout, wasm: &[u8]) -> Result<Vec<u8>> {
        let mut command = Command::new(&self.program);
        command.arg(self.command).arg((layout == Layout::Guarded).to_string());
        command.env_clear().env("RAYON_NUM_THREADS", "1");
        let (input, time_limit, size_limit) = (wasm.into(), COMPILER_TIME, MAX_NATIVE_CODE);
        let run = Child { command, input, stderr_to_stdout: false, time_limit, size_limit };
        let finished = run.finish_with_bytes()?;
        ensure!(finished.status >= 0, "it needs too much memory to compile");
        let said = String::from_utf8_lossy(&finished.stderr);
        ensure!(finished.status == 0, "{}", said.trim().trim_start_matches("error: "));
        Ok(finished.stdout)
    }
}

/// Limits this process's memory for good, and compiles a component to native code. Code that
/// `is_portable` runs on any CPU of this kind, as a package's must.
pub fn precompile(
    wasm: &[u8],
    is_guarded: bool,
    is_portable: bool,
) -> Result<Vec<u8>, SandboxError> {
    // This fails only where the limit is lower already.
    _ = setrlimit(
        Resource::As,
        Rlimit { current: Some(COMPILER_MEMORY), maximum: Some(COMPILER_MEMORY) },
    );
    _ = rustix::process::nice(10);
    let layout = if is_guarded { Layout::Guarded } else { Layout::Checked };
    let compile = || {
        let mut config = hostctl_engine::config(layout);
        if is_portable {
            config.target(env!("TARGET"))?;
        }
        Engine::new(&config)?.precompile_component(wasm)
    };
    let compiled = compile();
    compiled.map_err(|cause| SandboxError::Compile(format!("{cause:#}")))
}

fn cached(engine: &Engine, cache: Option<&Cache>, name: &str) -> Option<Component> {
    from_file(engine, &cache?.get(name)?)
}

/// Loads native code from the user's cache, or from a package.
fn from_file(engine: &Engine, file: &File) -> Option<Component> {
    // By way of the descriptor, so that what is loaded is the file that was checked.
    let path = format!("/dev/fd/{}", file.as_raw_fd());
    #[expect(unsafe_code, reason = "wasmtime cannot check precompiled code")]
    // SAFETY: only this user or root can write the file, and it is only ever replaced whole.
    unsafe {
        // A file on a `noexec` mount cannot be mapped as code, but a copy of it can.
        let copied = || Component::deserialize(engine, std::fs::read(&path).ok()?).ok();
        Component::deserialize_file(engine, &path).ok().or_else(copied)
    }
}

impl Sandbox {
    /// Compiles a component, or finds it in the cache by its digest. Without a cache that is
    /// private and writable, each process compiles for itself.
    pub(crate) fn component<Wasm: AsRef<[u8]>>(
        &self,
        sha256: Option<&str>,
        wasm: impl FnOnce() -> std::io::Result<Wasm>,
    ) -> Result<Component> {
        let engine = &self.engine;
        let Some(sha256) = sha256 else { return Component::from_binary(engine, wasm()?.as_ref()) };
        let packaged =
            PluginDirectory::of_package().and_then(|package| package.native_code(sha256));
        if let Some(component) = packaged.and_then(|file| from_file(engine, &file)) {
            return Ok(component);
        }
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let (name, cache) =
            (format!("{sha256}-{:016x}", settings.finish()), Cache::open("compiled").ok());
        if let Some(component) = cached(engine, cache.as_ref(), &name) {
            return Ok(component);
        }
        tracing::info!("compiling a plugin for its first use");
        let compiler = self.compiler.as_ref();
        let _lock = compiler.map(|own| own.lock.lock());
        let code = match compiler {
            Some(_) if let Some(meanwhile) = cached(engine, cache.as_ref(), &name) => {
                return Ok(meanwhile);
            }
            Some(compiler) => compiler.run(self.layout, wasm()?.as_ref())?,
            None => engine.precompile_component(wasm()?.as_ref())?,
        };
        if let Some(cache) = cache {
            cache.drop_unused(KEPT_UNUSED);
            _ = cache.put(&name, &code);
        }
        #[expect(unsafe_code, reason = "wasmtime cannot check precompiled code")]
        // SAFETY: this program has just made these bytes.
        unsafe {
            Component::deserialize(engine, code)
        }
    }
}
