"""Models of scikit-learn, LightGBM, XGBoost and CatBoost, against those libraries themselves."""

import numpy as np
import onnx
import pytest

from harness import noise

sklearn = pytest.importorskip("sklearn", reason="./dev frameworks runs these")
skl2onnx, onnxmltools, lightgbm, xgboost, catboost = map(
    pytest.importorskip, ("skl2onnx", "onnxmltools", "lightgbm", "xgboost", "catboost")
)
ensemble, linear, svm, neural, impute, preprocessing, pipeline = (
    pytest.importorskip(f"sklearn.{name}")
    for name in "ensemble linear_model svm neural_network impute preprocessing pipeline".split()  # noqa: SIM905
)

X = noise(1500, 6).round(1)
TARGET = X[:, 0] * X[:, 1] + X[:, 2] + noise(1500, seed=1) / 4
WITH_GAPS = np.where(noise(*X.shape, seed=2) > 1.3, np.nan, X)
QUIET = {"verbose": 0, "allow_writing_files": False, "iterations": 30}

# Each with whether it takes NaN.
CLASSIFIERS = {
    "forest": (lambda: ensemble.RandomForestClassifier(21, random_state=0), False),
    "boosting": (ensemble.GradientBoostingClassifier, False),
    "logistic": (
        lambda: pipeline.make_pipeline(
            impute.SimpleImputer(), preprocessing.StandardScaler(), linear.LogisticRegression()
        ),
        True,
    ),
    "svm": (lambda: svm.SVC(probability=True, random_state=0), False),
    "perceptron": (lambda: neural.MLPClassifier([8], max_iter=20, random_state=0), False),
    "lightgbm": (lambda: lightgbm.LGBMClassifier(verbose=-1), True),
    "xgboost": (xgboost.XGBClassifier, True),
    "catboost": (lambda: catboost.CatBoostClassifier(**QUIET), False),
}
REGRESSORS = {
    "forest": (lambda: ensemble.ExtraTreesRegressor(21, random_state=0), False),
    "ridge": (linear.Ridge, False),
    "svm": (svm.SVR, False),
    "lightgbm": (lambda: lightgbm.LGBMRegressor(verbose=-1), True),
    "xgboost": (xgboost.XGBRegressor, True),
    "catboost": (lambda: catboost.CatBoostRegressor(**QUIET), False),
}


def compile_trained(api, name, model):
    if name == "catboost":
        model.save_model("model.onnx", format="onnx")
    elif name in ("lightgbm", "xgboost"):
        types = [("x", onnxmltools.convert.common.data_types.FloatTensorType([None, 6]))]
        onnx.save(getattr(onnxmltools, f"convert_{name}")(model, initial_types=types), "model.onnx")
    else:
        onnx.save(skl2onnx.to_onnx(model, X[:1]), "model.onnx")
    return api.compile("model.onnx", shape=X.shape)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier(api, name, classes):
    make, takes_nan = CLASSIFIERS[name]
    x, y = WITH_GAPS if takes_nan else X, np.digitize(TARGET, [0, 1][: classes - 1])
    names = np.array(["low", "middle", "high"])
    model = make().fit(x, y if name in ("xgboost", "catboost") else names[y])
    compiled = compile_trained(api, name, model)
    labels, scores = compiled(x)
    if table := compiled.manifest["outputs"][0].get("labels"):
        labels = np.array(table)[labels]
    np.testing.assert_array_equal(labels, model.predict(x).ravel())
    np.testing.assert_allclose(scores, model.predict_proba(x), atol=1e-4)


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressor(api, name):
    make, takes_nan = REGRESSORS[name]
    model = make().fit(x := WITH_GAPS if takes_nan else X, TARGET)
    got = compile_trained(api, name, model)(x)
    np.testing.assert_allclose(got.ravel(), model.predict(x), atol=1e-4)
