//! A payload codec that keeps large payloads out of a run's history: it stores them in pieces, and leaves their ids.
//!
//! Each piece is the input of a workflow that no worker serves, so no store besides Temporal is needed. Pieces are
//! named by their content, so the unchanged start of a growing journal is not stored again and again.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use temporalio_client::errors::WorkflowStartError;
use temporalio_client::{Client, UntypedWorkflow, WorkflowStartOptions};
use temporalio_common::data_converters::{PayloadCodec, PayloadConversionError, RawValue, SerializationContextData};
use temporalio_common::protos::temporal::api::common::v1::Payload;

use super::cluster::first_input;
use super::wire::json;
use crate::data::Digest;

/// The largest payload that stays in a history.
pub(super) const INLINE_BYTES: usize = 64_000;
/// Temporal warns of a payload from 512 KiB, and refuses one of 2 MiB.
const PIECE_BYTES: usize = 500_000;
const LIFETIME: Duration = Duration::from_secs(90 * DAY);
const DAY: u64 = 24 * 3600;
const CACHE_BYTES: u64 = 64 << 20;
const AT_ONCE: usize = 4;
/// The metadata key that marks a payload whose data has been replaced by the ids of its pieces.
const MARK: &str = "nestflow-pieces";

#[derive(Clone)]
pub(super) struct PayloadStore {
    client: Client,
    stored: moka::sync::Cache<String, Arc<[u8]>>,
}

impl PayloadStore {
    /// `client` must have no payload codec, or each piece would itself be encoded by this store.
    pub fn new(client: Client) -> Self {
        let weight = |_: &String, piece: &Arc<[u8]>| piece.len() as u32;
        Self { client, stored: moka::sync::Cache::builder().max_capacity(CACHE_BYTES).weigher(weight).build() }
    }

    /// Stores `data` under `id` for `time`. Returns false if `id` is taken, so this also serves as a lock.
    pub async fn hold(&self, id: &str, data: Vec<u8>, time: Duration) -> Result<bool, String> {
        let metadata = [("encoding".into(), "binary/plain".into())].into();
        let input = RawValue::new(vec![Payload { metadata, data, ..Payload::default() }]);
        let options = WorkflowStartOptions::new("nestflow-shelf", id).execution_timeout(time).build();
        match self.client.start_workflow(UntypedWorkflow::new("nestflow-shelf"), input, options).await {
            Ok(_) => Ok(true),
            Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(false),
            Err(error) => Err(error.to_string()),
        }
    }

    async fn put(&self, piece: Arc<[u8]>) -> Result<String, String> {
        // The id includes the day, so that a piece that is already stored is reused only if it is far from expiring.
        let day = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / DAY;
        let id = format!("nestflow/piece/{day}/{}", Digest::of_bytes(&piece));
        if !self.stored.contains_key(&id) {
            self.hold(&id, piece.to_vec(), LIFETIME).await?;
            self.stored.insert(id.clone(), piece);
        }
        Ok(id)
    }

    async fn get(&self, id: String) -> Result<Arc<[u8]>, String> {
        if let Some(piece) = self.stored.get(&id) {
            return Ok(piece);
        }
        let found = first_input(&self.client, &id, "").await;
        let piece: Arc<[u8]> = found.map_err(|cause| format!("cannot read the large value {id}: {cause}"))?.data.into();
        self.stored.insert(id, piece.clone());
        Ok(piece)
    }

    async fn offload(self, mut payload: Payload) -> Result<Payload, String> {
        if payload.data.len() > INLINE_BYTES {
            let puts: Vec<_> = payload.data.chunks(PIECE_BYTES).map(|piece| self.put(piece.into())).collect();
            payload.data = json(&stream::iter(puts).buffered(AT_ONCE).try_collect::<Vec<_>>().await?);
            payload.metadata.insert(MARK.into(), Vec::new());
        }
        Ok(payload)
    }

    /// Restores the data of `payload` from its pieces, if it was stored in pieces.
    pub async fn fetch(self, mut payload: Payload) -> Result<Payload, String> {
        if payload.metadata.remove(MARK).is_some() {
            let ids: Vec<String> = serde_json::from_slice(&payload.data).map_err(|error| error.to_string())?;
            let gets: Vec<_> = ids.into_iter().map(|id| self.get(id)).collect();
            payload.data = stream::iter(gets).buffered(AT_ONCE).try_collect::<Vec<_>>().await?.concat();
        }
        Ok(payload)
    }
}

type Converted = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

impl PayloadCodec for PayloadStore {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        all(payloads.into_iter().map(|payload| self.clone().offload(payload).boxed()))
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        all(payloads.into_iter().map(|payload| self.clone().fetch(payload).boxed()))
    }
}

fn all(each: impl Iterator<Item = BoxFuture<'static, Result<Payload, String>>>) -> Converted {
    let converted = futures::future::try_join_all(each.collect::<Vec<_>>());
    Box::pin(async { converted.await.map_err(|cause| PayloadConversionError::EncodingError(cause.into())) })
}
