use shiftboss_config::ConfigError;
use shiftboss_core::Hinted;
use shiftboss_engine::EngineError;
use shiftboss_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum FleetError {
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error("it was cancelled")]
    Cancelled,
    /// A server that may well come back.
    #[error("{0}")]
    Away(String),
    #[error("{cause}")]
    Refused { cause: String, fix: Option<String> },
}

impl FleetError {
    pub(crate) fn refused(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Refused { cause: cause.into(), fix: Some(fix.into()) }
    }
}

impl From<String> for FleetError {
    fn from(cause: String) -> Self {
        Self::Refused { cause, fix: None }
    }
}

impl From<StoreError> for FleetError {
    fn from(error: StoreError) -> Self {
        Self::Engine(error.into())
    }
}

impl From<ConfigError> for FleetError {
    fn from(error: ConfigError) -> Self {
        Self::Engine(error.into())
    }
}

impl From<std::io::Error> for FleetError {
    fn from(error: std::io::Error) -> Self {
        StoreError::from(error).into()
    }
}

impl Hinted for FleetError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Engine(error) => error.hint(),
            Self::Cancelled | Self::Away(_) => None,
            Self::Refused { fix, .. } => fix.clone(),
        }
    }
}
