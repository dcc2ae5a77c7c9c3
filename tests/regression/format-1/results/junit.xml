<testsuites name="suite" tests="15" failures="1" errors="0">
  <testsuite name="sleepy[warnings=muted]" time="0.046" tests="3" failures="0" errors="0">
    <testcase classname="suite.sleepy[warnings=muted]" name="every run finishes">
      <system-out>0 of 12 runs failed</system-out>
    </testcase>
    <testcase classname="suite.sleepy[warnings=muted]" name="distance_km at least 1 in 75 % of runs">
      <system-out>0 of 12 runs missed</system-out>
    </testcase>
    <testcase classname="suite.sleepy[warnings=muted]" name="median of distance_km from 2 to 6">
      <system-out>3.7223 over 12 runs</system-out>
    </testcase>
  </testsuite>
  <testsuite name="sleepy[warnings=live]" time="0.039" tests="4" failures="0" errors="0">
    <testcase classname="suite.sleepy[warnings=live]" name="every run finishes">
      <system-out>0 of 12 runs failed</system-out>
    </testcase>
    <testcase classname="suite.sleepy[warnings=live]" name="distance_km at least 1 in 75 % of runs">
      <system-out>0 of 12 runs missed</system-out>
    </testcase>
    <testcase classname="suite.sleepy[warnings=live]" name="median of distance_km from 2 to 6">
      <system-out>3.76467 over 12 runs</system-out>
    </testcase>
    <testcase classname="suite.sleepy[warnings=live]" name="collisions not worse than sleepy[warnings=muted]">
      <system-out>was 0, is 0 (+0, 95% interval +0 to +0; 12 pairs)</system-out>
    </testcase>
  </testsuite>
  <testsuite name="scripted[event=[{&quot;do&quot; = &quot;close_eyes&quot;, &quot;at_s&quot; = 2, &quot;for_s&quot; = 2.0}]]" time="0.004" tests="3" failures="0" errors="0">
    <testcase classname="suite.scripted[event=[{&quot;do&quot; = &quot;close_eyes&quot;, &quot;at_s&quot; = 2, &quot;for_s&quot; = 2.0}]]" name="every run finishes">
      <system-out>0 of 2 runs failed</system-out>
    </testcase>
    <testcase classname="suite.scripted[event=[{&quot;do&quot; = &quot;close_eyes&quot;, &quot;at_s&quot; = 2, &quot;for_s&quot; = 2.0}]]" name="microsleep at most 1.2 s after each eyes_closed, in every run">
      <system-out>0 of 2 runs missed</system-out>
    </testcase>
    <testcase classname="suite.scripted[event=[{&quot;do&quot; = &quot;close_eyes&quot;, &quot;at_s&quot; = 2, &quot;for_s&quot; = 2.0}]]" name="script (close_eyes): at most 1, the first at a time from 1 to 5 s, in every run">
      <system-out>0 of 2 runs missed</system-out>
    </testcase>
  </testsuite>
  <testsuite name="scripted[event=[{&quot;do&quot; = &quot;close_eyes&quot;, &quot;at_s&quot; = 4.5, &quot;for_s&quot; = 2.5}]]" time="0.004" tests="3" failures="0" errors="0">
    <testcase classname="suite.scripted[event=[{&quot;do&quot; = &quot;close_eyes&quot;, &quot;at_s&quot; = 4.5, &quot;for_s&quot; = 2.5}]]" name="every run finishes">
      <system-out>0 of 2 runs failed</system-out>
    </testcase>
    <testcase classname="suite.scripted[event=[{&quot;do&quot; = &quot;close_eyes&quot;, &quot;at_s&quot; = 4.5, &quot;for_s&quot; = 2.5}]]" name="microsleep at most 1.2 s after each eyes_closed, in every run">
      <system-out>0 of 2 runs missed</system-out>
    </testcase>
    <testcase classname="suite.scripted[event=[{&quot;do&quot; = &quot;close_eyes&quot;, &quot;at_s&quot; = 4.5, &quot;for_s&quot; = 2.5}]]" name="script (close_eyes): at most 1, the first at a time from 1 to 5 s, in every run">
      <system-out>0 of 2 runs missed</system-out>
    </testcase>
  </testsuite>
  <testsuite name="failing" time="0.002" tests="2" failures="1" errors="0">
    <testcase classname="suite.failing" name="every run finishes">
      <system-out>0 of 1 run failed</system-out>
    </testcase>
    <testcase classname="suite.failing" name="distance_km at least 100 in every run">
      <failure message="1 of 1 run missed" type="run">seed 0: distance_km is 0.0915827
  simbridge run cut-in --seed 0 --duration 3 --set driver.overtakes=false</failure>
    </testcase>
  </testsuite>
</testsuites>
