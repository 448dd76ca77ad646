//! Waits and bootstraps, with a visitor who only keeps a record.

use std::sync::{Arc, Mutex};

use drover_engine::Outcome::{Blocked, Created, Failed, Skipped};
use drover_engine::{Errand, Setback, Visit, Visiting, Visitor};
use drover_plan::{Action, Goal};

use crate::lab::{Lab, codes, fleet, outcomes, selecting, with_leave};

const CT: &str = "$CT, net0: {bridge: vmbr0, ip: dhcp}";
const HOST_KEY: &str = "ssh-ed25519 AAAA";

#[derive(Clone, Debug, Default)]
struct Recorder {
    /// Such as `a run one`, with a `+` if the host key was on record.
    errands: Arc<Mutex<Vec<String>>>,
    failing: Arc<Mutex<Option<&'static str>>>,
}

impl Recorder {
    fn of(lab: &mut Lab) -> Self {
        let recorder = Self::default();
        lab.engine = lab.engine.clone().with_visitor(recorder.clone());
        recorder
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.errands.lock().unwrap())
    }

    fn fail(&self, errand: Option<&'static str>) {
        *self.failing.lock().unwrap() = errand;
    }
}

impl Visitor for Recorder {
    fn visit<'a>(&'a self, visit: &'a Visit<'a>, errand: Errand<'a>, _: &'a (dyn Fn(&str) + Sync)) -> Visiting<'a> {
        let (_, guest) = visit.environment.iter().find(|(name, _)| name == "DROVER_GUEST").unwrap();
        let what = if let Errand::Step(step) = errand { step.label.clone() } else { format!("{errand:?}") };
        let told = format!("{guest} {what}");
        self.errands.lock().unwrap().push(format!("{told}{}", if visit.host_key.is_some() { "+" } else { "" }));
        Box::pin(async move {
            match *self.failing.lock().unwrap() == Some(&told) {
                true => Err(Setback::Final("no".to_owned())),
                false => Ok(matches!(errand, Errand::LogIn).then(|| HOST_KEY.to_owned())),
            }
        })
    }
}

#[tokio::test]
async fn c16_a_wait_for_a_missing_agent_ends_at_its_limit_and_leaves_the_vm() {
    let lab = Lab::new().await;
    let wanted =
        fleet("a: {clone: debian-13, vmid: 100, agent: true, wait: {for: address, timeout: 1s}}\nb: {after: a}");
    let silence = || lab.sim.refuse_next("GET", "/network-get-interfaces", 500, "QEMU guest agent is not running", &[]);
    (0..1000).for_each(|_| silence());
    let report = lab.run(&lab.plan(&wanted).await).await;
    assert_eq!(outcomes(&report), [Failed, Skipped]);
    assert!(report.guests[0].reason.as_ref().unwrap().contains("its agent has not answered"), "{report:#?}");
    assert!(lab.is_running(100).await);

    // The simulator's record would not do: a question that the wait gave up on may still be on its way.
    let (plan, requests) = lab.plan_with_requests(&wanted).await;
    assert_eq!(plan.guests[0].reason.as_deref(), Some("it has not been seen ready"));
    assert!(!requests.is_empty() && requests.iter().all(|request| !request.contains("agent")), "{requests:?}");
}

#[tokio::test]
async fn c17_a_wait_goes_on_until_a_card_has_a_real_address() {
    let lab = Lab::new().await;
    let plan = lab.plan(&fleet("a: {$CT, vmid: 100, net0: {bridge: vmbr0}, wait: address}")).await;
    let lease = async {
        lab.event("it reports only 127.0.0.1, ::1, fe80::").await;
        let card = format!("{},ip=dhcp", lab.config(100).await["net0"]);
        lab.on(100, "PUT /config", &[("net0", &card)]).await;
    };
    let (report, ()) = tokio::join!(lab.run(&plan), lease);
    assert_eq!(report.guests[0].address, "192.0.2.100".parse().ok(), "{report:#?}");

    let vm = fleet("b: {clone: debian-13, vmid: 101, agent: true, ipconfig0: ip=dhcp, wait: address}");
    assert_eq!(lab.achieve(&vm, &Goal::apply()).await.1.guests[0].address, "192.0.2.101".parse().ok());
}

#[tokio::test]
async fn what_waiting_cannot_change_ends_a_wait() {
    let lab = Lab::new().await;
    let plan = lab.plan(&fleet("a: {clone: debian-13, vmid: 100, agent: true, wait: {cidr: 10.0.0.0/8}}")).await;
    let stop = async {
        lab.event("it reports only").await;
        lab.on(100, "POST /status/stop", &[]).await;
    };
    let (report, ()) = tokio::join!(lab.run(&plan), stop);
    assert!(
        format!("{report:?}").contains("has stopped") || format!("{report:?}").contains("is not running"),
        "{report:#?}"
    );

    lab.sim.refuse_next("GET", "/interfaces", 403, "Permission check failed", &[]);
    let report = lab.run(&lab.plan(&fleet(&format!("b: {{{CT}, wait: address}}"))).await).await;
    assert_eq!(report.guests[0].error.as_ref().unwrap().message(), "Permission check failed");
}

#[tokio::test]
async fn a_wait_that_could_never_end_is_refused() {
    let lab = Lab::new().await;
    for (guest, code) in [
        ("$CT, wait: ssh", "no-address"),
        ("clone: debian-13, agent: false, ipconfig0: ip=dhcp, wait: address", "no-address"),
        ("$CT, connection: {via: agent}, bootstrap: {run: date}", "no-agent"),
    ] {
        assert_eq!(codes(&lab.refusal(&fleet(&format!("a: {{{guest}}}")), &Goal::apply()).await), [code], "{guest}");
    }
}

#[tokio::test]
async fn a_bootstrap_goes_on_where_it_failed_and_is_then_not_repeated() {
    let mut lab = Lab::new().await;
    let visitor = Recorder::of(&mut lab);
    let with = |first: &str| {
        fleet(&format!(
            "a: {{{CT}, wait: ssh, bootstrap: [run: {first}, run: two]}}\nb: {{{CT}, after: a, wait: 'port:80'}}"
        ))
    };
    visitor.fail(Some("a run two"));
    assert_eq!(outcomes(&lab.run(&lab.plan(&with("one")).await).await), [Failed, Skipped]);
    assert_eq!(visitor.take(), ["a Ssh", "a LogIn", "a run one+", "a run two+"]);

    assert_eq!(lab.plan(&with("other")).await.guests[0].bootstrap, ["run other", "run two"]);
    visitor.fail(None);
    let (plan, report) = lab.achieve(&with("one"), &Goal::apply()).await;
    assert_eq!((plan.guests[0].action, outcomes(&report)), (Action::Finish, vec![Created, Created]));
    assert_eq!(visitor.take(), ["a run two+", "b Port(80)"]);

    let mut again = selecting(Goal::apply(), &["a"]);
    (again.bootstrap, again.new_host_key) = (true, true);
    lab.achieve(&with("one"), &again).await;
    assert_eq!(visitor.take(), ["a LogIn", "a run one+", "a run two+"]);
}

#[tokio::test]
async fn any_number_of_steps_is_got_through() {
    let mut lab = Lab::new().await;
    let visitor = Recorder::of(&mut lab);
    lab.apply(&fleet(&format!("a: {{$CT, bootstrap: [{}]}}", "local: date,".repeat(40)))).await;
    assert_eq!(visitor.take(), ["a local date"; 40]);
}

#[tokio::test]
async fn a_stopped_guest_is_bootstrapped_once_it_runs_and_a_template_before_it_is_one() {
    let mut lab = Lab::new().await;
    let visitor = Recorder::of(&mut lab);
    lab.apply(&fleet(&format!("a: {{{CT}, state: stopped, bootstrap: {{run: one}}}}"))).await;
    assert_eq!(visitor.take(), [""; 0]);
    lab.apply(&fleet("a: {state: running, bootstrap: {run: one}}")).await;
    assert_eq!(visitor.take(), ["a LogIn", "a run one+"]);

    let vmids =
        lab.apply(&fleet(&format!("t: {{{CT}, template: true, bootstrap: {{run: one}}}}\nc: {{clone: t}}"))).await;
    assert_eq!(visitor.take(), ["t LogIn", "t run one+"]);
    let verbs: Vec<_> = lab.verbs().into_iter().filter(|verb| verb.starts_with("POST")).collect();
    assert_eq!(verbs, ["POST lxc", "POST start", "POST shutdown", "POST template", "POST clone", "POST start"]);
    assert!(!lab.config(vmids[1]).await["description"].contains("hostkey"));
}

#[tokio::test]
async fn a_roll_stops_at_the_first_guest_that_is_not_ready_and_so_does_the_next() {
    for (change, leave) in [("features: nesting=1", "restart"), ("node: pve2", "migrate")] {
        let mut lab = Lab::new().await;
        let visitor = Recorder::of(&mut lab);
        lab.apply(&fleet(&format!("g-(1..2): {{{CT}, node: pve1}}"))).await;
        let wanted = fleet(&format!("g-(1..2): {{{change}, wait: ssh}}"));
        visitor.fail(Some("g-1 Ssh"));
        for _ in 0..2 {
            assert_eq!(outcomes(&lab.run(&lab.plan_for(&wanted, &with_leave(leave)).await).await), [Failed, Skipped]);
            assert_eq!(visitor.take(), ["g-1 Ssh"]);
        }
        visitor.fail(None);
        lab.achieve(&wanted, &with_leave(leave)).await;
        assert_eq!(visitor.take(), ["g-1 Ssh", "g-2 Ssh"]);
    }
}

#[tokio::test]
async fn a_rebuild_keeps_the_old_disk_until_the_guest_is_ready_and_trusts_a_new_key() {
    let mut lab = Lab::new().await;
    let visitor = Recorder::of(&mut lab);
    let (wanted, goal) = (
        fleet(&format!("a: {{{CT}, vmid: 100, wait: ssh, bootstrap: {{run: one}}}}")),
        selecting(Goal::rebuild(), &["a"]),
    );
    lab.apply(&wanted).await;
    visitor.take();
    visitor.fail(Some("a Ssh"));
    assert_eq!(outcomes(&lab.run(&lab.plan_for(&wanted, &goal).await).await), [Failed]);
    assert!(lab.config(100).await.contains_key("unused0"));
    visitor.fail(None);
    lab.achieve(&wanted, &goal).await;
    assert_eq!(visitor.take(), ["a Ssh", "a Ssh", "a LogIn", "a run one+"]);
    assert!(!lab.config(100).await.contains_key("unused0"));
    lab.assert_no_orphans().await;
}

#[tokio::test]
async fn an_unfinished_bootstrap_is_not_lost_to_a_stop_or_to_a_new_step() {
    let mut lab = Lab::new().await;
    let visitor = Recorder::of(&mut lab);
    let with =
        |more| fleet(&format!("a: {{$CT, vmid: 100, bootstrap: [{more}local: one, local: two]}}\nb: {{after: a}}"));
    visitor.fail(Some("a local two"));
    lab.run(&lab.plan(&with("")).await).await;
    assert_eq!(lab.plan(&with("local: one, ")).await.guests[0].bootstrap.len(), 3);
    lab.on(100, "POST /status/stop", &[]).await;
    assert_eq!(outcomes(&lab.run(&lab.plan(&with("")).await).await), [Blocked, Skipped]);
}
