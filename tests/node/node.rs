//! The one cluster of this process, and running programs in its network.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use harness::tools;

use crate::images;

pub struct Node {
    pub hookcert: PathBuf,
    pub kubectl: PathBuf,
    pub folder: PathBuf,
    /// It ends when its stdin closes, so however this process ends.
    script: Child,
}

impl Node {
    pub fn shared() -> &'static Self {
        static NODE: OnceLock<Option<Node>> = OnceLock::new();
        NODE.get_or_init(|| std::panic::catch_unwind(Self::start).ok()).as_ref().expect("the node did not start")
    }

    fn start() -> Self {
        assert_eq!(tools::run(Command::new("id").arg("-u")), "0\n", "the node needs root: see docs/development.md");
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("node");
        let _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir_all(&folder).unwrap();
        let (hookcert, programs) = (images::build(&folder), tools::kubernetes());

        let mut command = Command::new(tools::repository().join("tests/node/one-node"));
        let path = format!("{}:{}:/usr/sbin:/sbin", programs.display(), std::env::var("PATH").unwrap());
        command.arg(&folder).env_clear().env("PATH", path).process_group(0);
        let mut script = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(script.stdout.take().unwrap()).lines().next();
        let log = std::fs::read_to_string(folder.join("one-node.log")).unwrap_or_default();
        assert!(said.is_some(), "{log}\nThe other logs are in {}", folder.display());
        Self { hookcert, kubectl: programs.join("kubectl"), folder, script }
    }

    /// A program in the cluster's network, as its administrator. It ends with the cluster at the latest.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let (mut command, spaces) = (Command::new("nsenter"), format!("/proc/{}/ns", self.script.id()));
        command.args([format!("--net={spaces}/net"), format!("--pid={spaces}/pid_for_children")]).arg(program);
        command.env_clear().env("HOME", &self.folder).env("KUBECONFIG", self.folder.join("kubeconfig"));
        command
    }

    /// Starts a server in the cluster's network. Its output goes to `NAME.log`.
    pub fn serve(&self, name: &str, command: &mut Command) {
        let log = std::fs::File::create(self.folder.join(format!("{name}.log"))).unwrap();
        let mut server = command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        std::thread::spawn(move || server.wait());
    }

    /// As the cluster's administrator. `Ok` and `Err` hold stdout, and then stderr.
    pub fn run(&self, program: &Path, line: &str, input: &str) -> Result<(String, String), String> {
        let mut command = self.command(program);
        command.args(line.split_whitespace());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        if output.status.success() { Ok((stdout, stderr)) } else { Err(format!("{line}: {stdout}{stderr}")) }
    }
}
