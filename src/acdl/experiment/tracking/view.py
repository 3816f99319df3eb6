"""A saved view of the MLflow UI, which by itself hides all but ten runs and draws small charts."""

import json

_KEY = "accuracy-by-size"
_CHART = {
    "uuid": "curves",
    "type": "LINE",
    "metricSectionId": "section",
    "metricKey": "accuracy_by_size",
    "runsCountToCompare": 100,
    "xAxisKey": "step",
    "xAxisScaleType": "log",
    "scaleType": "linear",
    "yAxisKey": "metric",
    "lineSmoothness": 0,
    "displayPoints": True,
}
_SECTION = {"uuid": "section", "name": "Curves", "display": True, "columns": 1, "cardHeight": 470}
CURRENT = "current"
_VIEW = {
    "searchFilter": f"tags.{CURRENT} = 'true'",
    "runsHiddenMode": "SHOW_ALL",
    "compareRunCharts": [_CHART],
    "compareRunSections": [_SECTION],
}

EXPERIMENT_TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    f"mlflow.sharedViewState.{_KEY}": json.dumps(_VIEW),
}


def view_link(address: str, experiment_id: str) -> str:
    options = f"compareRunsMode=CHART&workflowType=machine_learning&viewStateShareKey={_KEY}"
    return f"{address}/#/experiments/{experiment_id}/runs?{options}"
