//! rocprofv3's kernel and counter tables, for existing scripts.

use std::io::Write;

use csv_core::QuoteStyle;
use rocscope_core::record::{CounterValue, Dispatch, LossCause};
use rocscope_core::{DispatchId, GpuId, Record, SymbolKey};

use super::rows::{Row, Rows};
use crate::names::Names;
use crate::recent::RecentMap;
use crate::{Error, Item, Result, Sink};

const KERNEL_COLUMNS: &str = "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name \
    Correlation_Id Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count \
    Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y Grid_Size_Z";

const COUNTER_COLUMNS: &str = "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id Grid_Size Kernel_Id \
    Kernel_Name Workgroup_Size LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count Counter_Name \
    Counter_Value Start_Timestamp End_Timestamp";

/// One of rocprofv3's tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Table {
    /// `kernel_trace.csv`: a row for each dispatch.
    Kernels,
    /// `counter_collection.csv`: a row for each counter of each dispatch, summed over its instances.
    Counters,
}

/// Writes one process's kernels, or their counters, in rocprofv3's columns.
///
/// The columns do not identify a process, so a row from a second recording is an error. An empty table is an error too.
pub(crate) struct Rocprofv3Writer<W: Write> {
    rows: Rows<W>,
    table: Table,
    names: Names,
    pending_dispatches: RecentMap<DispatchId, DispatchCounters>,
    /// Whether an earlier recording has written rows.
    is_closed: bool,
    /// The losses, merged by cause. The columns cannot store them.
    omitted_losses: Vec<LossCause>,
}

/// A dispatch and the sum of each of its counters.
#[derive(Debug, Default)]
struct DispatchCounters {
    dispatch: Option<Dispatch>,
    sums: Vec<CounterValue>,
}

impl<W: Write> Rocprofv3Writer<W> {
    pub(crate) fn new(output: W, table: Table) -> Self {
        let columns = if table == Table::Kernels { KERNEL_COLUMNS } else { COUNTER_COLUMNS };
        let rows = Rows::new(output, QuoteStyle::NonNumeric, columns.split(' '));
        Self {
            rows,
            table,
            names: Names::default(),
            pending_dispatches: RecentMap::default(),
            is_closed: false,
            omitted_losses: Vec::new(),
        }
    }

    fn write_row(&mut self, fill_cells: impl FnOnce(&mut RowBuilder<'_>)) -> Result<()> {
        if self.is_closed {
            return Err(Error::Refused("rocprofv3's columns hold one process: convert each separately".into()));
        }
        fill_cells(&mut RowBuilder { row: &mut self.rows.row, names: &self.names });
        self.rows.end_row()
    }

    fn write_kernel_row(&mut self, dispatch: &Dispatch) -> Result<()> {
        let Dispatch { start, end, id, correlation, launch } = *dispatch;
        self.write_row(|cells| {
            cells.row.write_keyword("KERNEL_DISPATCH");
            cells.push_agent(launch.gpu);
            cells.push_numbers([launch.queue.0, 0, launch.thread.tid.0].map(Some));
            cells.push_numbers([id.0, launch.kernel.0.into()].map(Some));
            cells.push_name(Some(SymbolKey::Kernel(launch.kernel)));
            cells.push_numbers([correlation.id.0, start.0, end.0].map(Some));
            cells.push_resources(Some(dispatch));
            cells.push_numbers(launch.workgroup.map(Some));
            cells.push_numbers(launch.grid.map(Some));
        })
    }

    fn add_loss(&mut self, cause: LossCause) {
        for omitted in &mut self.omitted_losses {
            if let Some(merged) = omitted.merge(cause) {
                *omitted = merged;
                return;
            }
        }
        self.omitted_losses.push(cause);
    }

    fn flush_counters(&mut self) -> Result<()> {
        while let Some((id, entry)) = self.pending_dispatches.pop_oldest() {
            self.write_counter_rows(id, entry)?;
        }
        Ok(())
    }

    /// Writes a row for each sum. If the dispatch is missing, the cells of the launch are empty.
    fn write_counter_rows(
        &mut self,
        id: DispatchId,
        DispatchCounters { dispatch, sums }: DispatchCounters,
    ) -> Result<()> {
        if dispatch.is_none() {
            self.add_loss(LossCause::UnjoinedRecords(sums.len() as u64));
        }
        let launch = dispatch.map(|dispatch| dispatch.launch);
        let multiply_sizes = |sizes: [u32; 3]| sizes.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        for sum in sums {
            self.write_row(|cells| {
                cells.push_numbers([dispatch.map(|dispatch| dispatch.correlation.id.0), Some(id.0)]);
                cells.push_agent(sum.gpu);
                let ids = launch.map(|launch| [launch.queue.0, launch.thread.pid.0, launch.thread.tid.0]);
                cells.push_numbers(ids.map_or([None; 3], |ids| ids.map(Some)));
                cells.push_numbers([launch.map(|launch| multiply_sizes(launch.grid))]);
                cells.push_numbers([launch.map(|launch| launch.kernel.0)]);
                cells.push_name(launch.map(|launch| SymbolKey::Kernel(launch.kernel)));
                cells.push_numbers([launch.map(|launch| multiply_sizes(launch.workgroup.map(u32::from)))]);
                cells.push_resources(dispatch.as_ref());
                cells.push_name(Some(SymbolKey::Counter(sum.gpu, sum.counter)));
                cells.row.write_real(sum.value);
                cells.push_numbers([sum.start.0, sum.end.0].map(Some));
            })?;
        }
        Ok(())
    }
}

impl<W: Write> Sink for Rocprofv3Writer<W> {
    fn write(&mut self, item: Item<'_>) -> Result<()> {
        if let Item::End(_) = item {
            self.flush_counters()?;
            self.is_closed = !self.rows.is_empty();
        }
        for record in self.names.read_item(item) {
            match (self.table, *record) {
                (Table::Kernels, Record::Dispatch(dispatch)) => self.write_kernel_row(&dispatch)?,
                (Table::Counters, Record::Dispatch(dispatch)) => {
                    self.pending_dispatches.get_or_insert_with(dispatch.id, DispatchCounters::default).dispatch =
                        Some(dispatch);
                }
                (Table::Counters, Record::Counter(value @ CounterValue { dispatch: Some(id), .. })) => {
                    let sums = &mut self.pending_dispatches.get_or_insert_with(id, DispatchCounters::default).sums;
                    match sums.iter_mut().rfind(|sum| sum.is_same_measurement(&value)) {
                        Some(sum) => sum.add_instance(&value),
                        None => sums.push(value),
                    }
                }
                (_, Record::Loss(loss)) => self.add_loss(loss.cause),
                _ => continue,
            }
            if let Some((id, entry)) = self.pending_dispatches.pop_excess() {
                self.write_counter_rows(id, entry)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.flush_counters()?;
        if self.rows.is_empty() {
            let rows = if self.table == Table::Kernels { "kernels" } else { "counters of kernels" };
            return Err(Error::Refused(format!("the input has no {rows}; a plain .csv holds every kind of record")));
        }
        self.rows.finish()
    }

    fn get_omitted_losses(&self) -> Vec<LossCause> {
        self.omitted_losses.clone()
    }
}

struct RowBuilder<'a> {
    row: &'a mut Row,
    names: &'a Names,
}

impl RowBuilder<'_> {
    fn push_numbers<const N: usize>(&mut self, numbers: [Option<impl itoa::Integer>; N]) {
        for number in numbers {
            match number {
                Some(number) => self.row.write_integer(number),
                None => self.row.write_keyword(""),
            }
        }
    }

    fn push_name(&mut self, key: Option<SymbolKey>) {
        self.row.write_text(&key.map(|key| self.names.get_name(key)).unwrap_or_default());
    }

    fn push_agent(&mut self, gpu: GpuId) {
        match self.names.header.agent(gpu) {
            Some(agent) => self.row.write_formatted(format_args!("Agent {}", agent.node)),
            None => self.row.write_formatted(format_args!("GPU {gpu}")),
        }
    }

    fn push_resources(&mut self, dispatch: Option<&Dispatch>) {
        let launch = dispatch.map(|dispatch| dispatch.launch);
        self.push_numbers([launch.map(|launch| launch.group_segment_bytes)]);
        self.push_numbers([launch.map(|launch| launch.private_segment_bytes)]);
        let kernel = launch.and_then(|launch| self.names.get_kernel_details(launch.kernel));
        self.push_numbers(kernel.map_or([None; 3], |kernel| [kernel.vgprs, kernel.agprs, kernel.sgprs]));
    }
}
