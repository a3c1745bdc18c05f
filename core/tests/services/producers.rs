//! Four threads that push at once.

use std::sync::{Arc, Mutex};
use std::thread;

use rocscope_core::buffer::{Batch, CallbackThread, Policy};
use rocscope_core::record::{Dropped, Loss, LossCause};
use rocscope_core::{Buffer, Record};

use crate::support::*;

const PRODUCER_COUNT: usize = 4;

#[derive(Default)]
struct DeliveryStats {
    /// The lowest value that each producer may still send.
    next_values: [u64; PRODUCER_COUNT],
    delivered_count: u64,
    reported_drop_count: u64,
    out_of_order_count: u64,
}

impl DeliveryStats {
    fn add_batch(&mut self, batch: Batch<'_>) {
        for record in batch {
            match *record {
                Record::Dropped(Dropped { pid, count, .. }) => {
                    self.out_of_order_count += u64::from(count < self.next_values[pid.0 as usize]);
                    self.next_values[pid.0 as usize] = count + 1;
                    self.delivered_count += 1;
                }
                Record::Loss(Loss { cause: LossCause::Discarded(count), .. }) => self.reported_drop_count += count,
                _ => panic!("unexpected record: {record:?}"),
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Delivery {
    Pull,
    Callback,
    Thread,
}

fn run_producers(policy: Policy, delivery: Delivery, capacity: usize, record_count: u64) {
    let stats = Arc::new(Mutex::new(DeliveryStats::default()));
    let (consumer_stats, builder) = (Arc::clone(&stats), Buffer::builder().policy(policy).timeout(TIMEOUT));
    let consume = move |batch: Batch<'_>| consumer_stats.lock().unwrap().add_batch(batch);
    let builder = match delivery {
        Delivery::Pull => builder,
        Delivery::Callback => builder.callback(consume.clone()),
        Delivery::Thread => builder.callback(consume.clone()).thread(&CallbackThread::spawn().unwrap()),
    };
    let buffer = &builder.build(capacity).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            while delivery == Delivery::Pull && buffer.wait(TIMEOUT) {
                buffer.drain(&consume);
            }
        });
        let produce = |producer| {
            for value in 0..record_count / PRODUCER_COUNT as u64 {
                buffer.push(&make_numbered_record(producer, value)).unwrap();
            }
        };
        let producers = [0, 1, 2, 3].map(|producer| scope.spawn(move || produce(producer)));
        for producer in producers {
            producer.join().unwrap();
        }
        buffer.destroy().unwrap();
    });
    let (stats, statistics) = (stats.lock().unwrap(), buffer.statistics());
    assert_eq!((stats.out_of_order_count, stats.delivered_count + stats.reported_drop_count), (0, record_count));
    assert_eq!((statistics.delivered, statistics.dropped), (stats.delivered_count, stats.reported_drop_count));
    assert!(policy == Policy::Discard || statistics.dropped == 0);
}

fn run_all_configurations(capacity: usize, record_count: u64) {
    for policy in [Policy::Lossless, Policy::Discard] {
        for delivery in [Delivery::Pull, Delivery::Callback, Delivery::Thread] {
            run_producers(policy, delivery, capacity, record_count);
        }
    }
}

#[test]
fn each_record_is_delivered_once_and_in_order_or_counted() {
    run_all_configurations(16, 2_000);
    run_all_configurations(1024, 40_000);
}

#[test]
#[ignore = "slow without optimisation; .ci/tiers/races runs it"]
fn ten_million_records_are_delivered_once_and_in_order_or_counted() {
    run_all_configurations(16_384, 10_000_000);
}
