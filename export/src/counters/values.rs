//! Recorded counter values: JSON with each instance, or rocprofv3's `counter_collection.csv`.

use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::sync::Arc;

use csv::StringRecord;
use rocscope_core::counters::Recorded;
use serde_json::Value;

use super::csv_table::{CsvTable, create_row_error, parse_id, parse_number};
use super::entries::MapEntries;
use super::text::{create_invalid_error, decode_text, read_text};
use crate::Result;

/// A kernel dispatch in rocprofv3's CSV.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordedDispatch {
    /// Its `Dispatch_Id`, which is unique within a process.
    pub id: u64,
    /// Its `Kernel_Name`.
    pub kernel: Arc<str>,
    /// Its `Agent_Id`, such as `Agent 2`. It is empty if the file has no such column.
    pub agent: Arc<str>,
}

/// Values that were counted together.
#[derive(Debug)]
pub(super) struct Sample {
    pub(super) dispatch: Option<RecordedDispatch>,
    /// The index of each column's name, and the form of its values.
    pub(super) columns: Vec<(usize, Recorded)>,
    /// The values of all columns, concatenated.
    pub(super) values: Vec<f64>,
}

/// A file of counter values, for an [`Evaluation`](super::Evaluation).
#[derive(Debug)]
pub struct CounterValues {
    pub(super) names: StringTable,
    pub(super) samples: Vec<Sample>,
}

/// Interns the strings that many rows repeat.
#[derive(Debug, Default)]
pub(super) struct StringTable {
    pub(super) list: Vec<Arc<str>>,
    indices: HashMap<Arc<str>, usize>,
}

impl StringTable {
    fn intern_index(&mut self, text: &str) -> usize {
        self.indices.get(text).copied().unwrap_or_else(|| {
            self.list.push(text.into());
            self.indices.insert(self.list[self.list.len() - 1].clone(), self.list.len() - 1);
            self.list.len() - 1
        })
    }

    fn intern_string(&mut self, text: &str) -> Arc<str> {
        let index = self.intern_index(text);
        self.list[index].clone()
    }
}

impl CounterValues {
    /// Reads JSON such as `{"SQ_WAVES": [3, 5], "simd_count": 1216}`, or rocprofv3's CSV.
    pub fn read(reader: impl Read) -> Result<Self> {
        let mut text = decode_text(reader)?;
        let mut values = Self { names: StringTable::default(), samples: Vec::new() };
        match text.fill_buf()?.trim_ascii_start() {
            [b'{' | b'[', ..] => values.read_json(&read_text(text)?)?,
            _ => values.read_csv(CsvTable::new(
                text,
                "Counter_Value",
                "JSON or a counter_collection.csv of rocprofv3",
            )?)?,
        }
        values.check_duplicates()?;
        Ok(values)
    }

    /// Whether it is rocprofv3's CSV, with a sample for each dispatch.
    pub fn has_dispatches(&self) -> bool {
        self.samples.iter().any(|sample| sample.dispatch.is_some())
    }

    fn read_json(&mut self, text: &str) -> Result<()> {
        let MapEntries::<Value>(pairs) = serde_json::from_str(text)
            .map_err(|error| create_invalid_error(format_args!("not valid as JSON with values by name: {error}")))?;
        let mut sample = Sample { dispatch: None, columns: Vec::new(), values: Vec::new() };
        for (name, value) in &pairs {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let numbers = items.iter().map(Value::as_f64).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
            let numbers = numbers
                .ok_or_else(|| create_invalid_error(format_args!("{name:.64} is not a number or a list of numbers")))?;
            sample.columns.push((self.names.intern_index(name.trim()), Recorded::Instances(numbers.len())));
            sample.values.extend(numbers);
        }
        self.samples.push(sample);
        Ok(())
    }

    fn read_csv(&mut self, mut table: CsvTable<impl BufRead>) -> Result<()> {
        let name_column = table.require_column("Counter_Name")?;
        let value_column = table.require_column("Counter_Value")?;
        let dispatch_column = table.require_column("Dispatch_Id")?;
        let kernel_column = table.require_column("Kernel_Name")?;
        let process_column = table.find_column("Process_Id");
        let agent_column = table.find_column("Agent_Id");

        let mut strings = StringTable::default();
        let mut sample_indices = HashMap::new();
        // A dispatch's rows are usually consecutive, so its sample is looked up only when the key columns change.
        let mut row = StringRecord::new();
        let mut previous_row = StringRecord::new();
        let mut sample_index = 0;
        while table.read_row(&mut row)? {
            let key_columns = [Some(dispatch_column), process_column, agent_column];
            if key_columns.into_iter().flatten().any(|column| row.get(column) != previous_row.get(column)) {
                let get_field = |column: Option<usize>| column.map_or("", |column| row[column].trim());
                let id = parse_id(&row, dispatch_column, "Dispatch_Id")?;
                // Each pass is a separate process, and a metric must not mix the inputs of two.
                let key = (
                    id,
                    strings.intern_index(get_field(process_column)),
                    strings.intern_index(get_field(agent_column)),
                );
                sample_index = *sample_indices.entry(key).or_insert(self.samples.len());
                if sample_index == self.samples.len() {
                    let dispatch = RecordedDispatch {
                        id,
                        kernel: strings.intern_string(row[kernel_column].trim()),
                        agent: strings.intern_string(get_field(agent_column)),
                    };
                    let capacity = self.samples.last().map_or(1, |sample| sample.values.len().min(64));
                    let columns = Vec::with_capacity(capacity);
                    let values = Vec::with_capacity(capacity);
                    self.samples.push(Sample { dispatch: Some(dispatch), columns, values });
                }
            }
            let value: f64 = parse_number(&row, value_column, "Counter_Value")?;
            if !value.is_finite() {
                return Err(create_row_error(&row, format_args!("Counter_Value is {value}")));
            }
            self.samples[sample_index].columns.push((self.names.intern_index(row[name_column].trim()), Recorded::Sum));
            self.samples[sample_index].values.push(value);
            std::mem::swap(&mut row, &mut previous_row);
        }
        if self.samples.is_empty() { Err(create_invalid_error("the file has a header, but no values")) } else { Ok(()) }
    }

    fn check_duplicates(&self) -> Result<()> {
        let mut last_sample_indices = vec![usize::MAX; self.names.list.len()];
        for (index, sample) in self.samples.iter().enumerate() {
            for &(name, _) in &sample.columns {
                if std::mem::replace(&mut last_sample_indices[name], index) == index {
                    let location = sample.dispatch.as_ref().map(|dispatch| format!(" for dispatch {}", dispatch.id));
                    let name = &self.names.list[name];
                    let location = location.unwrap_or_default();
                    return Err(create_invalid_error(format_args!("{name:.64} is given twice{location}")));
                }
            }
        }
        Ok(())
    }
}
