//! Named barriers and barrier reductions in the simulator.

use tdl_backend::run::Launch;

use super::{make_kernel, make_options, run_kernel, run_ptx};

#[test]
fn a_reduction_counts_the_threads_that_have_not_ended() {
    let body = "%is_late = icmp uge i32 %t, 80
        br i1 %is_late, label %end, label %vote
      vote:
        %bit = and i32 %t, 1
        %is_odd = icmp ne i32 %bit, 0
        %is_last = icmp eq i32 %t, 79
        %count = call i32 @llvm.nvvm.barrier0.popc(i32 %bit)
        %all = call i1 @llvm.nvvm.barrier.cta.red.and.all(i32 1, i1 %is_odd)
        %any = call i1 @llvm.nvvm.barrier.cta.red.or.aligned.all(i32 0, i1 %is_last)
        %from_all = select i1 %all, i32 1000, i32 %count
        %result = select i1 %any, i32 %from_all, i32 2000
        %address = getelementptr i32, ptr addrspace(1) %buffer, i32 %t
        store i32 %result, ptr addrspace(1) %address
        br label %end
      end:";
    assert_eq!(run_kernel("sm_80", &make_kernel("", body), 128, &[0; 80]), [40; 80]);
}

/// The first warp waits at barrier 3 for `thread_count` threads, and reads what the second stores before it arrives.
/// The third warp spins until the first has finished, so a barrier for the whole block would never complete.
fn make_pipeline(thread_count: u32) -> String {
    let body = format!(
        "%warp = lshr i32 %t, 5
        %output = getelementptr i32, ptr addrspace(1) %buffer, i32 1
        switch i32 %warp, label %spin [i32 0, label %consume i32 1, label %produce]
      consume:
        call void @llvm.nvvm.barrier.cta.sync.aligned.count(i32 3, i32 {thread_count})
        %value = load volatile i32, ptr addrspace(1) %buffer
        store volatile i32 %value, ptr addrspace(1) %output
        ret void
      produce:
        store volatile i32 7, ptr addrspace(1) %buffer
        call void @llvm.nvvm.barrier.cta.arrive.aligned.count(i32 3, i32 {thread_count})
        ret void
      spin:
        %seen = load volatile i32, ptr addrspace(1) %output
        %is_done = icmp ne i32 %seen, 0
        br i1 %is_done, label %end, label %spin
      end:"
    );
    make_kernel("", &body)
}

#[test]
fn a_named_barrier_waits_only_for_its_thread_count() {
    assert_eq!(run_kernel("sm_80", &make_pipeline(64), 96, &[0; 2]), [7, 7]);
}

#[test]
fn a_barrier_that_cannot_complete_stops_the_run() {
    for (thread_count, expected) in [(96, "barrier 3 never completes"), (33, "a multiple of 32")] {
        let ptx = crate::compile(&make_pipeline(thread_count), &make_options("sm_80", ""));
        let message = run_ptx(&ptx, &Launch::new("k", 1, 64), &[0; 2]).unwrap_err();
        assert!(message.contains(expected) && message.contains("bar.sync"), "{message}");
    }
}
