//! Catalogues, expressions, configs and plans.

mod catalogues;
mod configs;
mod expressions;
mod gpu;
mod perf_counters;
mod plans;
mod recordings;
