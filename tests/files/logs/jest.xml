<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="5" failures="1" errors="0" time="1.587">
  <testsuite name="cart" errors="0" failures="1" skipped="1" timestamp="2026-12-27T05:34:27" time="0.914" tests="4">
    <testcase classname="cart adds" name="cart adds" time="0.005">
    </testcase>
    <testcase classname="cart removes" name="cart removes" time="0.002">
      <failure>Error: thrown: &quot;no&quot;</failure>
    </testcase>
    <testcase classname="cart later" name="cart later" time="0">
      <skipped/>
    </testcase>
    <testcase classname=" loads" name=" loads" time="0.003">
    </testcase>
  </testsuite>
  <testsuite name="undefined" errors="0" failures="0" skipped="0" timestamp="2026-12-27T05:34:28" time="0.179" tests="1">
    <testcase classname=" loads" name=" loads" time="0.009">
    </testcase>
  </testsuite>
</testsuites>
