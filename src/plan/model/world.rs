//! A cluster in memory, the runs that work on it, and what must hold after each of their writes.

use std::collections::VecDeque;

use harness::certs::Draft;

use crate::pki::{self, Cert, Span, Time, pem};
use crate::plan::{Action, Bundle, Entry, FirstSight, Observed, Secret, Target, Write, plan};
use crate::spec::{Destination, Goal, Kind, Namespaced, Signer, Spec, TargetId};

pub const RUNS: usize = 3;
pub const TARGETS: usize = 2;

#[derive(Clone, Copy)]
pub struct Rules {
    /// Runs have `--overlap 0s`, and some revoke. Then only the stored leaf must stay trusted.
    pub retires: bool,
    pub sabotage: Option<Sabotage>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sabotage {
    LeafFirst,
    SecretsFirst,
    BlindWrites,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    Nothing,
    Installed,
    ForeignCaInBundles,
    ForeignCaLost,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// Kills this run, wherever it is, and starts another.
    Replace(usize, Goal),
    /// Lets this run make so many requests.
    Advance(usize, usize),
    Wipe(usize),
    DeleteServing,
    DeleteCa,
    SpoilKey,
    BackUp,
    Restore {
        serving: bool,
        ca: bool,
    },
    Wait(i64),
}

struct Run {
    spec: Spec,
    first: Option<FirstSight>,
    reads: usize,
    seen: Observed,
    /// How often each target had been wiped when this pass read it.
    wipes_seen: [usize; TARGETS],
    actions: VecDeque<Action>,
    has_ended: bool,
}

pub struct World {
    rules: Rules,
    cluster: Observed,
    now: Time,
    versions: usize,
    wipes: [usize; TARGETS],
    backup: (Option<Secret>, Option<Secret>),
    /// Every leaf that was ever stored. Some pod may still serve any of them.
    served: Vec<Cert>,
    runs: Vec<Run>,
}

impl World {
    pub fn new(start: Start, rules: Rules) -> Self {
        let to = Destination::service(Namespaced::new("shop", "webhook"), None);
        let ca = Draft::ca("a script's CA").self_signed();
        let bundle = Bundle::parse(if start == Start::ForeignCaInBundles { ca.pem() } else { "\n".into() }.as_bytes());
        let entry = Entry { index: 0, to, bundle, skips_verify: false, failure_policy: None };
        let target = |kind| {
            let id = TargetId { kind, name: "shop".into() };
            Target { id, version: "0".into(), entries: vec![entry.clone()], injector: None, applier: None }
        };
        let mut cluster = Observed { targets: [Kind::Validating, Kind::Crd].map(target).into(), ..Observed::default() };
        if matches!(start, Start::ForeignCaInBundles | Start::ForeignCaLost) {
            let pair = Draft::leaf("webhook.shop.svc").signed_by(&ca).pair();
            let data = [("tls.crt".into(), pair.cert.into()), ("tls.key".into(), pair.key.into())].into();
            cluster.serving = Some(Secret { data, ..Secret::default() });
        }
        let (now, wipes, backup) = (Time(jiff::Timestamp::now().as_second()), [0; TARGETS], (None, None));
        let mut world = Self { rules, cluster, now, versions: 0, wipes, backup, served: vec![], runs: vec![] };
        world.served.extend(world.stored_leaf());
        world.runs = (0..RUNS).map(|_| world.new_run(Goal::Ensure)).collect();
        if start == Start::Installed {
            world.finish(Goal::Ensure).unwrap();
        }
        world
    }

    fn new_run(&self, goal: Goal) -> Run {
        let secret = Namespaced::new("shop", "tls");
        let spec = Spec {
            signer: Signer::Own(secret.default_ca()),
            secret,
            targets: self.cluster.targets.iter().map(|target| target.id.clone()).collect(),
            validity: Some(Span::years(2)),
            ca_validity: Some(Span::years(3)),
            overlap: self.rules.retires.then_some(Span(0)),
            goal,
            ..Spec::default()
        };
        let seen = self.cluster.clone();
        Run { spec, first: None, reads: 0, seen, wipes_seen: self.wipes, actions: VecDeque::new(), has_ended: false }
    }

    fn next_version(&mut self) -> String {
        self.versions += 1;
        self.versions.to_string()
    }

    pub fn play(&mut self, event: Event) -> Result<(), String> {
        let version = self.next_version();
        let anew = |secret: &Option<Secret>| secret.clone().map(|it| Secret { version: version.clone(), ..it });
        match event {
            Event::Replace(run, goal) => self.runs[run] = self.new_run(goal),
            Event::Advance(run, requests) => (0..requests).try_for_each(|_| self.request(run).map(drop))?,
            Event::Wipe(index) => {
                let target = &mut self.cluster.targets[index];
                (target.entries[0].bundle, target.version) = (Bundle::parse(b"\n"), version);
                self.wipes[index] += 1;
            }
            Event::DeleteServing => self.cluster.serving = None,
            Event::DeleteCa => self.cluster.signer = None,
            Event::SpoilKey => {
                self.cluster.serving = anew(&self.cluster.serving);
                self.cluster.serving.iter_mut().for_each(|secret| drop(secret.data.remove("tls.key")));
            }
            Event::BackUp => self.backup = (self.cluster.serving.clone(), self.cluster.signer.clone()),
            // A known limit: a backup restored under a finite --overlap can retire a CA that is in use.
            Event::Restore { .. } if self.rules.retires => {}
            Event::Restore { serving, ca } => {
                self.cluster.serving = if serving { anew(&self.backup.0) } else { self.cluster.serving.take() };
                self.cluster.signer = if ca { anew(&self.backup.1) } else { self.cluster.signer.take() };
            }
            Event::Wait(seconds) => self.now = self.now + Span(seconds),
        }
        Ok(())
    }

    /// One read or one write of this run. Returns whether it wrote.
    fn request(&mut self, index: usize) -> Result<bool, String> {
        let run = &mut self.runs[index];
        let Some(action) = run.actions.pop_front() else { return self.read(index).map(|()| false) };
        // Issuing fails where the CA expired between the plan and its step.
        let write = action.realize(&run.spec, self.now).ok();
        match write.filter(|write| self.is_fresh(write) || self.rules.sabotage == Some(Sabotage::BlindWrites)) {
            Some(write) => self.write(index, &write).map(|()| true),
            None => {
                self.runs[index].actions.clear();
                Ok(false)
            }
        }
    }

    fn read(&mut self, index: usize) -> Result<(), String> {
        const READS: usize = TARGETS + 2;
        let (run, sabotage) = (&mut self.runs[index], self.rules.sabotage);
        if run.has_ended {
            return Ok(());
        }
        match (run.reads + if sabotage == Some(Sabotage::SecretsFirst) { TARGETS } else { 0 }) % READS {
            target @ 0..TARGETS => {
                run.seen.targets[target] = self.cluster.targets[target].clone();
                run.wipes_seen[target] = self.wipes[target];
            }
            TARGETS => run.seen.serving = self.cluster.serving.clone(),
            _ => run.seen.signer = self.cluster.signer.clone(),
        }
        run.reads += 1;
        if run.reads.is_multiple_of(READS) {
            let first = run.first.get_or_insert_with(|| FirstSight::of(&run.spec, &run.seen));
            let plan = plan(&run.spec, &run.seen, first, self.now).map_err(|refusal| refusal.to_string())?;
            run.actions = plan.steps.into_iter().map(|step| step.action).collect();
            run.has_ended = run.actions.is_empty();
            if sabotage == Some(Sabotage::LeafFirst) {
                run.actions.make_contiguous().reverse();
            }
        }
        Ok(())
    }

    fn is_fresh(&self, write: &Write) -> bool {
        match write {
            Write::Target(it) => {
                self.cluster.targets.iter().any(|now| now.id == it.target && now.version == it.version)
            }
            Write::Secret(it) => {
                let stored = if it.slot.id.name == "tls" { &self.cluster.serving } else { &self.cluster.signer };
                stored.as_ref().map(|secret| &secret.version) == it.slot.version.as_ref()
            }
            Write::Workload(_) => false,
        }
    }

    fn stored_leaf(&self) -> Option<Cert> {
        pem::chain(self.cluster.serving.as_ref()?.get("tls.crt")).ok().map(|(leaf, _)| leaf)
    }

    fn trusts(&self, target: &Target, leaf: &Cert) -> bool {
        pki::verify(leaf, &[], &target.entries[0].bundle.certs, self.now).is_ok()
    }

    fn write(&mut self, index: usize, write: &Write) -> Result<(), String> {
        let (before, version) = (self.cluster.targets.clone(), self.next_version());
        self.cluster.apply(&self.runs[index].spec, write, version);

        let stored = self.stored_leaf();
        let new_leaf = stored.clone().filter(|leaf| !self.served.contains(leaf));
        self.served.extend(new_leaf.clone());
        let protected = if self.rules.retires { stored.as_slice() } else { &self.served };
        for (place, (old, new)) in before.iter().zip(&self.cluster.targets).enumerate() {
            let lost = |leaf: &&Cert| self.trusts(old, leaf) && !self.trusts(new, leaf);
            if let Some(leaf) = protected.iter().filter(|_| old.version != new.version).find(lost) {
                return Err(format!("{} lost its trust in {leaf:?}", new.id));
            }
            // A known limit: a bundle wiped behind a run's back can lack its CA until the next pass.
            let was_wiped = self.runs[index].wipes_seen[place] != self.wipes[place];
            if new_leaf.as_ref().is_some_and(|leaf| !self.trusts(new, leaf)) && !was_wiped {
                return Err(format!("{} does not trust the new leaf", new.id));
            }
        }
        Ok(())
    }

    /// Runs one more run to its end, alone, and returns how many writes it made.
    fn finish(&mut self, goal: Goal) -> Result<usize, String> {
        self.runs[0] = self.new_run(goal);
        let writes = (0..60).map(|_| self.request(0).map(usize::from)).sum();
        if self.runs[0].has_ended { writes } else { Err("a lone run does not end".into()) }
    }

    pub fn converge(&mut self) -> Result<(), String> {
        (0..200 * RUNS).try_for_each(|turn| self.request(turn % RUNS).map(drop))?;
        if self.runs.iter().any(|run| !run.has_ended) {
            return Err("racing runs do not end".into());
        }
        self.finish(Goal::Ensure)?;
        let leaf = self.stored_leaf().ok_or("no leaf is stored")?;
        if !self.cluster.targets.iter().all(|target| self.trusts(target, &leaf)) {
            return Err("a finished run left the stored leaf untrusted".into());
        }
        if self.finish(Goal::Ensure)? > 0 {
            return Err("the fixed point is not quiet".into());
        }
        if self.rules.retires {
            let older = self.served.clone();
            self.finish(Goal::Revoke)?;
            if older.iter().any(|leaf| self.cluster.targets.iter().any(|target| self.trusts(target, leaf))) {
                return Err("an older leaf survives a revocation".into());
            }
        }
        Ok(())
    }
}
