<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="2" skipped="2" tests="7" time="0.361" timestamp="2027-01-02T17:02:42.507020+00:00"><testcase classname="tests.test_shop" name="test_ok" time="0.001" /><testcase classname="tests.test_shop" name="test_total" time="0.006"><failure message="assert [1, 2] == [1, 3]&#10;  &#10;  At index 1 diff: 2 != 3&#10;  Use -v to get more diff">def test_total():
        print("FAILED tests/test_fake.py::test_fake - printed")
        print("--- FAIL: TestPrinted (0.00s)")
&gt;       assert [1, 2] == [1, 3]
E       assert [1, 2] == [1, 3]
E         
E         At index 1 diff: 2 != 3
E         Use -v to get more diff

tests/test_shop.py:18: AssertionError</failure></testcase><testcase classname="tests.test_shop.TestPrice" name="test_parse[is two]" time="0.002" /><testcase classname="tests.test_shop.TestPrice" name="test_parse[a - b.c]" time="0.001"><failure message="json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)">self = &lt;test_shop.TestPrice object at 0x7fa899d63610&gt;, text = 'a - b.c'

    @pytest.mark.parametrize("text", ['{"price": 2}', "a - b.c"], ids=["is two", "a - b.c"])
    def test_parse(self, text):
&gt;       assert price(text) == 2
               ^^^^^^^^^^^

tests/test_shop.py:24: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 
shop.py:5: in price
    return json.loads(text)["price"]
           ^^^^^^^^^^^^^^^^
/usr/lib/python3.11/json/__init__.py:346: in loads
    return _default_decoder.decode(s)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^
/usr/lib/python3.11/json/decoder.py:337: in decode
    obj, end = self.raw_decode(s, idx=_w(s, 0).end())
               ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

self = &lt;json.decoder.JSONDecoder object at 0x7fa89a8a9310&gt;, s = 'a - b.c'
idx = 0

    def raw_decode(self, s, idx=0):
        """Decode a JSON document from ``s`` (a ``str`` beginning with
        a JSON document) and return a 2-tuple of the Python
        representation and the index in ``s`` where the document ended.
    
        This can be used to decode a JSON document from a string that may
        have extraneous data at the end.
    
        """
        try:
            obj, end = self.scan_once(s, idx)
        except StopIteration as err:
&gt;           raise JSONDecodeError("Expecting value", s, err.value) from None
E           json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)

/usr/lib/python3.11/json/decoder.py:355: JSONDecodeError</failure></testcase><testcase classname="tests.test_shop" name="test_saved" time="0.001"><error message="failed on setup with &quot;RuntimeError: no database&quot;">@pytest.fixture
    def db():
&gt;       raise RuntimeError("no database")
E       RuntimeError: no database

tests/test_shop.py:8: RuntimeError</error></testcase><testcase classname="tests.test_shop" name="test_later" time="0.000"><skipped type="pytest.skip" message="later">/project/tests/test_shop.py:31: later</skipped></testcase><testcase classname="tests.test_shop" name="test_known" time="0.000"><skipped type="pytest.xfail" message="known" /></testcase></testsuite></testsuites>